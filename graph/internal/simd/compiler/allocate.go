package compiler

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/simd"
)

// allocate gives each variable a register by coloring a graph, as Chaitin and Briggs do. Where there are too few,
// it keeps the least used variables on the stack.
func (f *Func) allocate() (spillsVectors bool) {
	if f.Path == simd.Go {
		return false
	}
	for {
		conflicts := f.conflicts()
		f.coalesce(conflicts)
		r := f.color(conflicts)
		if r == nil {
			f.code = slices.DeleteFunc(f.code, func(in instruction) bool { return in.isMove && in.uses[0].number == in.uses[1].number })
			return spillsVectors
		}
		f.spill(r)
		spillsVectors = spillsVectors || r.class != general
	}
}

// graph has, for each variable, those that must not share its register.
type graph map[*register]map[*register]bool

func (g graph) join(a, b *register) {
	if a != b && a.class == b.class && !a.isFixed && !b.isFixed {
		g[a][b], g[b][a] = true, true
	}
}

// liveAfter returns, for each instruction, a bit for each variable that may still be read.
func (f *Func) liveAfter() []big.Int {
	places := map[string]int{}
	for i, in := range f.code {
		places[in.label] = i
	}
	before, after := make([]big.Int, len(f.code)+1), make([]big.Int, len(f.code))
	for changed := true; changed; {
		changed = false
		for i, in := range slices.Backward(f.code) {
			if !in.stops {
				after[i].Or(&after[i], &before[i+1])
			}
			if in.jump != "" {
				after[i].Or(&after[i], &before[places[in.jump]])
			}
			live := new(big.Int).Set(&after[i])
			for _, u := range in.uses {
				live.SetBit(live, u.id, 0)
			}
			for _, u := range in.uses {
				if u.reads {
					live.SetBit(live, u.id, 1)
				}
			}
			changed = changed || live.Cmp(&before[i]) != 0
			before[i].Set(live)
		}
	}
	return after
}

func (f *Func) conflicts() graph {
	g := graph{}
	for _, in := range f.code {
		for _, u := range in.uses {
			if g[u.register] == nil && !u.isFixed {
				g[u.register] = map[*register]bool{}
			}
		}
	}
	for i, live := range f.liveAfter() {
		in := f.code[i]
		for w, word := range live.Bits() {
			for ; word != 0; word &= word - 1 {
				other := f.registers[w*bits.UintSize+bits.TrailingZeros(uint(word))]
				isCopied := in.isMove && slices.ContainsFunc(in.uses, func(u use) bool { return u.register == other })
				for _, u := range in.uses {
					if u.writes && !isCopied {
						g.join(u.register, other)
					}
				}
			}
		}
	}
	return g
}

// coalesce removes each move whose two variables can be one.
func (f *Func) coalesce(g graph) {
	merged := map[*register]*register{}
	resolve := func(in instruction) {
		for i := range in.uses {
			for merged[in.uses[i].register] != nil {
				in.uses[i].register = merged[in.uses[i].register]
			}
		}
	}
	f.code = slices.DeleteFunc(f.code, func(in instruction) bool {
		if resolve(in); !in.isMove {
			return false
		}
		a, b := in.uses[0].register, in.uses[1].register
		if a.isFixed || b.isFixed || g[a][b] || a != b && (a.isReload || b.isReload) {
			return false
		}
		if a != b {
			for other := range g[b] {
				delete(g[other], b)
				g.join(a, other)
			}
			delete(g, b)
			merged[b] = a
		}
		return true
	})
	for _, in := range f.code {
		resolve(in)
	}
}

// color numbers the variables, or returns one that must be spilled first.
func (f *Func) color(g graph) (spilled *register) {
	costs, degrees := map[*register]float64{}, map[*register]int{}
	for _, in := range f.code {
		for _, u := range in.uses {
			if costs[u.register] += math.Ldexp(1, 3*in.depth); u.isReload {
				costs[u.register] = math.Inf(1)
			}
		}
	}
	for r, others := range g {
		degrees[r] = len(others)
	}
	left := slices.SortedFunc(maps.Keys(g), func(a, b *register) int { return cmp.Compare(b.id, a.id) })
	var order []*register
	for len(left) > 0 { // A variable with fewer conflicts than there are registers can always be colored last.
		i := slices.IndexFunc(left, func(r *register) bool { return degrees[r] < len(f.backend.available(r.class)) })
		if i < 0 {
			i = slices.Index(left, slices.MinFunc(left, func(a, b *register) int {
				return cmp.Compare(costs[a]/float64(degrees[a]), costs[b]/float64(degrees[b]))
			}))
		}
		left[i].number, order = -1, append(order, left[i])
		for other := range g[left[i]] {
			degrees[other]--
		}
		left = slices.Delete(left, i, i+1)
	}
	for _, r := range slices.Backward(order) {
		free := slices.Clone(f.backend.available(r.class))
		for other := range g[r] {
			free = slices.DeleteFunc(free, func(number int) bool { return number == other.number })
		}
		if len(free) == 0 {
			return r
		}
		r.number = free[0]
	}
	return nil
}

// spill keeps a variable on the stack, and brings it to a register for each instruction that mentions it.
func (f *Func) spill(r *register) {
	size := 8
	if r.class == vector {
		size = f.vectorSize
	}
	code, slot := f.code, f.Local(size)
	f.code = nil
	for _, in := range code {
		var reload *register
		var reads, writes bool
		for i, u := range in.uses {
			if u.register == r {
				if reload == nil {
					reload = f.newRegister(r.class)
					reload.isReload = true
				}
				in.uses[i].register, reads, writes = reload, reads || u.reads, writes || u.writes
			}
		}
		if f.depth = in.depth; reads {
			f.backend.spill(reload, slot, false)
		}
		if f.code = append(f.code, in); writes {
			f.backend.spill(reload, slot, true)
		}
	}
}

// maxFrame is well within the stack that Go keeps free for functions that don't check it.
const maxFrame = 512

func (f *Func) checkFrame(name string) {
	if f.frame > maxFrame {
		panic(name + " needs too much of the stack")
	}
}

func numbers(first, end int) (all []int) {
	for n := first; n < end; n++ {
		all = append(all, n)
	}
	return all
}
