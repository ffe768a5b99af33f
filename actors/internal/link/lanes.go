package link

import (
	"fmt"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/wire"
)

const (
	// maxUrgent is the most bytes of tensors that a frame can have and still go ahead of bulk ones.
	maxUrgent = 64 << 10
	// ticksOfSilence is how many heartbeats must be missed. They are counted, not
	// timed, so that a pause of this process is not blamed on the other.
	ticksOfSilence = 5
	// ticksOfStall is the same for the bulk lane alone, which the encoding of a large frame can hold up.
	ticksOfStall = 5 * ticksOfSilence
)

// lanes numbers the frames of one link, and notices when some are lost or none comes.
type lanes struct {
	sent, received [2]uint64 // urgent, then bulk
	silentTicks    int
	bulkBytes      uint64
	stalledTicks   int
}

func laneOf(frame *wire.Frame) int {
	if frame.GetBulk() {
		return 1
	}
	return 0
}

// stamp gives a frame its lane and number.
func (l *lanes) stamp(frame network.Frame) network.Frame {
	frame.Bulk = frame.Bulk || IsLarge(frame.Values)
	l.sent[laneOf(frame.Frame)]++
	frame.Sequence = l.sent[laneOf(frame.Frame)]
	return frame
}

// IsLarge reports whether a frame with these tensors takes the bulk lane.
func IsLarge(values []*tensor.Tensor) bool {
	bytes := 0
	for _, value := range values {
		bytes += value.Size() * value.DType().Size()
		switch value.DType() {
		case tensor.Variant:
			return true // Only encoding it would tell.
		case tensor.String:
			for _, s := range tensor.MustData[string](value) {
				if bytes += len(s); bytes > maxUrgent {
					break
				}
			}
		}
	}
	return bytes > maxUrgent
}

// check reports whether a frame is new. It is an error if one before it never came.
func (l *lanes) check(frame *wire.Frame) (isNew bool, err error) {
	l.silentTicks = 0
	last := &l.received[laneOf(frame)]
	switch sequence := frame.GetSequence(); {
	case sequence <= *last:
		return false, nil
	case sequence > *last+1:
		return false, fmt.Errorf("frame %d came after frame %d", sequence, *last)
	}
	*last++
	return true, nil
}

// tick reports whether the link has been silent for too long.
func (l *lanes) tick() bool {
	l.silentTicks++
	return l.silentTicks > ticksOfSilence
}

// tickBulk reports whether no byte has come on the bulk lane, not even of a heartbeat, for too long.
func (l *lanes) tickBulk(bytes uint64) bool {
	if bytes != l.bulkBytes {
		l.bulkBytes, l.stalledTicks = bytes, 0
	}
	l.stalledTicks++
	return l.stalledTicks > ticksOfStall
}
