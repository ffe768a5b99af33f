package op

import (
	"bytes"
	"hash/crc32"
	"sync"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// Constants lets a task's programs share the large constants that they have in common, and so what
// kernels pack from those. It keeps none alive. The zero value is ready, and it is safe for concurrent use.
type Constants struct {
	mu    sync.Mutex
	inUse weakMap[fingerprint, tensor.Tensor]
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
	if known := c.inUse.find(key); known != nil {
		return known
	}
	c.inUse.add(key, t)
	return t
}
