package jpeg

import (
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

var (
	// errInterrupted is an end of the data within an MCU or a segment. The rows before it may still be used.
	errInterrupted = errs.Invalid("the JPEG is truncated")
	// errExhausted is an end of the data between them, which TensorFlow never forgives.
	errExhausted = errs.Invalid("the JPEG ends before its last marker")
)

const endOfImage = "\xff\xd9"

// pollBytes is how much of a file is read between two polls for abort.
const pollBytes = 1 << 16

// source reads a file's bytes. After an error it gives zeros.
type source struct {
	c        *op.Context
	data     string
	pos      int
	end      int  // where to call extend
	mark     int  // the end of the last whole MCU or segment
	marker   byte // one that has been read and not yet acted on, or 0
	recovers bool
	err      error
	// lastEOI is where the last end-of-image marker is, or 0. No scan passes a marker, so none before it can be truncated.
	lastEOI   int
	unstuffed []byte // has what untilMarker returns, each at its place in the file
}

func (s *source) commit() { s.mark = s.pos }

func (s *source) byte() byte {
	if s.pos >= s.end && !s.extend() {
		return 0
	}
	s.pos++
	return s.data[s.pos-1]
}

func (s *source) uint16() int { return int(s.byte())<<8 | int(s.byte()) }

// extend makes another byte available, or sets err.
//
// To recover from truncation, TensorFlow reads again the bytes since the mark, and supplies an end-of-image
// marker only once there are none. That decides the pixels after the cut, so this does the same.
func (s *source) extend() bool {
	switch s.c.Poll(); {
	case s.err != nil, s.pos < len(s.data):
	case !s.recovers && s.mark < len(s.data):
		s.err = errInterrupted
	case !s.recovers:
		s.err = errExhausted
	case strings.Count(s.data[s.mark:], "\xff") < len(s.data)-s.mark: // Fill bytes alone would be read for ever.
		s.pos, s.lastEOI = s.mark, 0
	default:
		s.data, s.pos, s.mark, s.lastEOI = endOfImage, 0, 0, 0
	}
	if s.err != nil {
		return false
	}
	s.end = min(s.pos+pollBytes, len(s.data))
	return true
}

// skip passes over the rest of a segment, of n bytes.
func (s *source) skip(n int) {
	if s.err == nil {
		left := len(s.data) - s.pos
		s.pos += min(max(n, 0), left)
		if s.commit(); n > left {
			s.extend()
		}
	}
}

// afterFill reads on from an 0xff, and returns the first other byte: a marker, or 0 if the 0xff was data.
func (s *source) afterFill() byte {
	for {
		if b := s.byte(); b != 0xff {
			return b
		}
	}
}

// entropyByte returns the next byte of a scan, or false at a marker or an error.
func (s *source) entropyByte() (byte, bool) {
	if s.marker != 0 {
		return 0, false
	}
	b := s.byte()
	if b == 0xff {
		s.marker = s.afterFill()
	}
	return b, s.marker == 0 && s.err == nil
}

// findEnd lets untilMarker read up to the last end-of-image marker.
func (s *source) findEnd() {
	s.lastEOI = max(strings.LastIndex(s.data, endOfImage), 0)
	s.unstuffed = kernelutil.TempSlice[byte](s.c, s.lastEOI)
}

// untilMarker reads all the bytes of a scan up to the next marker, unless the file may end before that.
func (s *source) untilMarker() []byte {
	if s.pos >= s.lastEOI {
		return nil
	}
	data := s.unstuffed[s.pos:s.pos]
	for s.marker == 0 && s.err == nil {
		s.c.Poll()
		plain, _, _ := strings.Cut(s.data[s.pos:min(s.pos+pollBytes, s.lastEOI)], "\xff")
		data, s.pos = append(data, plain...), s.pos+len(plain)
		if b, ok := s.entropyByte(); ok {
			data = append(data, b)
		}
	}
	return data
}

// findMarker reads up to the next marker, unless one is waiting.
func (s *source) findMarker() {
	for s.marker == 0 && s.err == nil {
		if s.entropyByte(); s.err == nil {
			s.commit()
		}
	}
}

// restart reads the restart marker of some number. If data were lost it stops before a marker
// that belongs later, which leaves the interval empty, and it skips one that belongs earlier.
func (s *source) restart(number int) {
	for s.findMarker(); s.err == nil; s.findMarker() {
		isRestart, ahead := s.marker&^7 == rst0, (int(s.marker)-number)&7
		switch {
		case s.marker < sof0, isRestart && ahead >= 6:
			s.marker = 0
		case !isRestart, ahead == 1, ahead == 2:
			return
		default:
			s.marker = 0
			return
		}
	}
}
