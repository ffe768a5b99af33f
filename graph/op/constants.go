package op

import (
	"bytes"
	"hash/crc32"
	"maps"
	"sync"
	"weak"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// Constants lets a task's programs share the large constants that they have in common, and so what
// kernels pack from those. It keeps none alive. The zero value is ready, and it is safe for concurrent use.
type Constants struct {
	mu      sync.Mutex
	inUse   map[fingerprint]weak.Pointer[tensor.Tensor]
	pruneAt int // the size of inUse at which dead entries are next removed
}

type fingerprint struct {
	dtype    tensor.DType
	shape    string
	checksum uint32
}

const minSharedBytes = 1 << 10

// Share freezes t, and returns an equal tensor that is in use already, or else t. The receiver may be nil.
func (c *Constants) Share(t *tensor.Tensor) *tensor.Tensor {
	if t.Freeze(); c == nil || len(t.Bytes()) < minSharedBytes {
		return t
	}
	known := c.findOrAdd(fingerprint{t.DType(), t.Shape().String(), crc32.ChecksumIEEE(t.Bytes())}, t)
	if known != t && bytes.Equal(known.Bytes(), t.Bytes()) {
		return known
	}
	return t
}

func (c *Constants) findOrAdd(key fingerprint, t *tensor.Tensor) *tensor.Tensor {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.inUse[key].Value(); known != nil {
		return known
	}
	if c.inUse == nil {
		c.inUse = map[fingerprint]weak.Pointer[tensor.Tensor]{}
	}
	if len(c.inUse) >= c.pruneAt {
		maps.DeleteFunc(c.inUse, func(_ fingerprint, p weak.Pointer[tensor.Tensor]) bool { return p.Value() == nil })
		c.pruneAt = 2 * len(c.inUse)
	}
	c.inUse[key] = weak.Make(t)
	return t
}
