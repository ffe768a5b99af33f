//go:build !unix

package chaos

import (
	"errors"
	"os"
)

func suspend(*os.Process, bool) error { return errors.New("this system can't freeze a process") }
