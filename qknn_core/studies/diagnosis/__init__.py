"""What an encoding can do on some data, found on the built-in simulator before any shot is paid for."""
