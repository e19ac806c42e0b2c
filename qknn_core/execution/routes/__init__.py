"""Routes: the ways in which a result is obtained. The executor picks one."""
