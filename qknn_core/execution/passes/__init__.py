"""Passes: each turns a request into smaller requests and a function that combines their results."""
