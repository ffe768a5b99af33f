package budget

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// systemLimit returns the heap that the machine, the container and the process's limits all allow.
func systemLimit() int64 {
	limit := uint64(math.MaxInt64 / 2)
	for _, provider := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := provider(); err == nil {
			limit = min(limit, bytes-bytes/10) // Stacks, code and the collector's own tables need the rest.
		}
	}
	// Go never unmaps, and maps more when its free runs are too short, so the heap can span twice its size.
	used, _ := measure()
	return int64(min(limit, uint64(used)+addressRoom()/2))
}
