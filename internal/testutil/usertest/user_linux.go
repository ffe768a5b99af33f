package usertest

import "syscall"

// setThreadUser says who owns the sockets that this thread opens.
func setThreadUser(id int) error { return syscall.Setfsuid(id) }
