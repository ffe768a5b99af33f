package peeruser

import (
	"encoding/binary"
	"errors"
	"math"
	"net/netip"
	"os"
	"syscall"
)

// These follow sock_diag(7).
const sockDiagByFamily = 20

// socketID is inet_diag_sockid. Ports and addresses are big-endian.
type socketID struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      [2]uint32
}

// request is a netlink header, and inet_diag_req_v2.
type request struct {
	syscall.NlMsghdr
	Family, Protocol, _, _ uint8
	States                 uint32
	ID                     socketID
}

// reply is inet_diag_msg.
type reply struct {
	_           [4]uint8
	ID          socketID
	_           [3]uint32
	User, Inode uint32
}

// available asks for a list of no sockets.
func available() bool {
	_, err := ask(request{Family: syscall.AF_INET}, syscall.NLM_F_DUMP)
	return err == nil
}

// ownerOf returns the user who opened the TCP socket with these addresses.
func ownerOf(source, destination netip.AddrPort) (int, error) {
	r := request{Family: syscall.AF_INET6, States: math.MaxUint32}
	if source.Addr().Unmap().Is4() {
		r.Family = syscall.AF_INET // This finds IPv6 sockets with mapped addresses too.
	}
	r.ID.Cookie = [2]uint32{math.MaxUint32, math.MaxUint32} // any
	binary.BigEndian.PutUint16(r.ID.SourcePort[:], source.Port())
	binary.BigEndian.PutUint16(r.ID.DestinationPort[:], destination.Port())
	copy(r.ID.Source[:], source.Addr().Unmap().AsSlice())
	copy(r.ID.Destination[:], destination.Addr().Unmap().AsSlice())
	switch found, err := ask(r, 0); {
	case errors.Is(err, syscall.ENOENT):
		return 0, errNoSocket
	case err != nil:
		return 0, os.NewSyscallError("sock_diag", err)
	// A closed socket lingers with no inode, and may seem to be root's. Failing a match, Linux describes a listener on that port.
	case found.Inode == 0 || found.ID.DestinationPort != r.ID.DestinationPort:
		return 0, errNoSocket
	default:
		return int(found.User), nil
	}
}

func ask(r request, flags uint16) (found reply, _ error) {
	r.NlMsghdr = syscall.NlMsghdr{Len: uint32(binary.Size(r)), Type: sockDiagByFamily, Flags: syscall.NLM_F_REQUEST | flags}
	r.Protocol = syscall.IPPROTO_TCP
	socket, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, syscall.NETLINK_INET_DIAG)
	if err != nil {
		return found, err
	}
	defer syscall.Close(socket)
	message, err := binary.Append(nil, binary.NativeEndian, r)
	if err != nil {
		return found, err
	}
	if err := syscall.Sendto(socket, message, 0, &syscall.SockaddrNetlink{Family: syscall.AF_NETLINK}); err != nil {
		return found, err
	}
	message = make([]byte, syscall.NLMSG_HDRLEN+binary.Size(found))                       // Any attributes that follow are dropped.
	if _, _, err := syscall.Recvfrom(socket, message, syscall.MSG_DONTWAIT); err != nil { // Linux answers before Sendto returns.
		return found, err
	}
	kind, body := binary.NativeEndian.Uint16(message[4:]), message[syscall.NLMSG_HDRLEN:]
	if kind == sockDiagByFamily {
		_, err = binary.Decode(body, binary.NativeEndian, &found)
	} else if errno := -int32(binary.NativeEndian.Uint32(body)); errno != 0 { // Both NLMSG_ERROR and NLMSG_DONE start with one.
		err = syscall.Errno(errno)
	}
	return found, err
}
