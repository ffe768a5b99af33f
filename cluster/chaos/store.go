package chaos

import (
	"bytes"
	"context"
	"io/fs"
	"sync"

	"google.golang.org/grpc/codes"
)

// memoryStore is a [troupe.CheckpointStore] whose writes can be torn.
type memoryStore struct {
	host  *host
	files sync.Map // contents by name
}

func (m *memoryStore) ReadFile(_ context.Context, name string) ([]byte, error) {
	if data, ok := m.files.Load(name); ok {
		return data.([]byte), nil
	}
	return nil, fs.ErrNotExist
}

func (m *memoryStore) WriteFile(_ context.Context, name string, data []byte) (err error) {
	if bytes.HasPrefix(data, []byte("troupe checkpoint")) { // A fault counts checkpoints, and not the notes around the first.
		if f, s := m.host.reach(faultPoint{class: onCheckpoint}); f != nil {
			data, err = data[:m.host.clock.Random()%uint64(len(data)+1)], s.cause(codes.ResourceExhausted, "the disk is full")
		}
	}
	m.files.Store(name, data)
	return err
}
