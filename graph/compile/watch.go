package compile

import (
	"fmt"
	"time"

	"github.com/tensortroupe/troupe/graph"
)

// PassTrace is what one pass did.
type PassTrace struct {
	Name           string
	Duration       time.Duration
	Added, Removed map[string]int // how many more or fewer nodes of each op it left
}

// watch runs a pass, traced and checked if the settings say so.
func (u *unit) watch(p pass) error {
	var before map[string]int
	if u.options.Trace {
		before = countOps(u.graph)
	}
	start := time.Now()
	if err := p.run(u); err != nil {
		return err
	}
	if u.options.Trace {
		took, after := time.Since(start), countOps(u.graph)
		u.program.Trace = append(u.program.Trace, PassTrace{p.name, took, surplus(after, before), surplus(before, after)})
	}
	if u.options.Check {
		if err := u.validate(); err != nil {
			return fmt.Errorf("pass %q left an invalid graph: %w", p.name, err)
		}
	}
	return nil
}

func (u *unit) validate() error {
	err := u.graph.Validate()
	if err == nil && u.checked { // Until then, a fault in the frames is the model's own.
		_, err = u.graph.Scopes()
	}
	return err
}

func countOps(g *graph.Graph) map[string]int {
	counts := map[string]int{}
	for _, n := range g.Nodes() {
		counts[n.Op]++
	}
	return counts
}

func surplus(counts, over map[string]int) map[string]int {
	more := map[string]int{}
	for name, count := range counts {
		if count > over[name] {
			more[name] = count - over[name]
		}
	}
	return more
}
