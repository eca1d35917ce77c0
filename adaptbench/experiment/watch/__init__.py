"""--watch: `used` knows which files one run has used, and `waiting` waits for a save of one."""
