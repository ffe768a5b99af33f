//go:build !linux

package peeruser

import (
	"errors"
	"net/netip"
)

func available() bool { return false }

func ownerOf(_, _ netip.AddrPort) (int, error) { return 0, errors.ErrUnsupported }
