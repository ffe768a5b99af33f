//go:build !linux

package usertest

import "errors"

func setThreadUser(int) error { return errors.ErrUnsupported }
