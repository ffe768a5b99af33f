package compiler

import (
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Group is the lanes that one pass through a loop works on: some whole vectors, or part of one.
//
// Memory may have a narrower type than the lanes. A load widens it, to floats if it has floats and otherwise to integers.
// A store rounds floats, and keeps the low bits of integers. Bool stands for masks.
type Group struct {
	f        *Func
	laneSize int
	part     part
	Vectors  int
}

// Whole returns a group of whole vectors, whose lanes have a size.
func (f *Func) Whole(laneSize, vectors int) Group {
	return Group{f: f, laneSize: laneSize, Vectors: vectors}
}

// FirstLane returns the group of one lane.
func (f *Func) FirstLane(laneSize int) Group { return Group{f, laneSize, part{isOnly: true}, 1} }

// Elements returns how far a loop's body should move on.
func (g Group) Elements() int {
	if g.part.isOnly {
		return 1
	}
	return g.Vectors * g.f.Lanes(g.laneSize)
}

// One returns the group of a single one of the vectors.
func (g Group) One() Group {
	g.Vectors = 1
	return g
}

// Loop emits a body for each kind of group that it takes to cover so many elements. It uses up the count.
func (f *Func) Loop(count Int, laneSize, vectors int, body func(Group)) {
	lanes := f.Lanes(laneSize)
	f.CountDown(count, vectors*lanes, func() { body(f.Whole(laneSize, vectors)) })
	if f.Path == simd.AVX512 { // Its masks cost nothing, so one body serves for all that is left.
		f.While(count.Greater(0), func() {
			body(f.firstLanes(laneSize, count))
			count.Sub(lanes)
		})
		return
	}
	if vectors > 1 {
		f.CountDown(count, lanes, func() { body(f.Whole(laneSize, 1)) })
	}
	f.Remainder(count, laneSize, body)
}

// Remainder emits a body for fewer elements than a vector has: under a mask if the target can, or else for one at a time.
func (f *Func) Remainder(count Int, laneSize int, body func(Group)) {
	if f.Lanes(laneSize) == 1 {
		return
	}
	if start, outer := len(f.code), f.lacksMask; f.Path != simd.NEON {
		f.lacksMask = false
		f.If(count.Greater(0), func() { body(f.firstLanes(laneSize, count)) })
		isDone := !f.lacksMask
		if f.lacksMask = outer; isDone {
			return
		}
		f.code = f.code[:start]
	}
	f.Repeat(count, func() { body(f.FirstLane(laneSize)) })
}

func (f *Func) firstLanes(laneSize int, count Int) Group {
	t := integerOf(laneSize)
	return Group{f, laneSize, part{mask: f.Repeated(t, count).Greater(f.LaneNumbers(t)).values[0].register}, 1}
}

// inside returns the mask of the group's lanes, unless it has them all.
func (g Group) inside() (_ Vec, isPartial bool) {
	switch {
	case g.part.mask != nil:
		return Vec{g.f, tensor.Bool, []value{{register: g.part.mask}}}, true
	case g.part.isOnly && g.f.Path != simd.Go:
		return g.f.LaneNumbers(integerOf(g.laneSize)).Equal(0), true
	}
	return Vec{}, false
}

// Keep returns changed in the group's lanes, and old in any others.
func (g Group) Keep(changed, old Vec) Vec {
	if inside, isPartial := g.inside(); isPartial {
		return inside.Select(changed, old)
	}
	return changed
}

// Within clears a mask outside the group's lanes.
func (g Group) Within(lanes Vec) Vec {
	if inside, isPartial := g.inside(); isPartial {
		return lanes.And(inside)
	}
	return lanes
}

func (g Group) laneType(memory tensor.DType) tensor.DType {
	if isFloat(memory) {
		return floatOf(g.laneSize)
	}
	return integerOf(g.laneSize)
}

// Load reads consecutive elements. Lanes outside a [Func.Remainder] or a [Func.Loop] get zeros.
func (g Group) Load(memory tensor.DType, at Mem) Vec {
	x := g.Operand(memory, at)
	for i, v := range x.values {
		if v.register == nil {
			x.values[i] = value{register: g.f.backend.fresh(x.typ, v)}
		}
	}
	return x
}

// Operand is [Group.Load] for the last operand of the very next operation, which may then read the memory for itself.
func (g Group) Operand(memory tensor.DType, at Mem) Vec {
	switch memory {
	case tensor.Bool:
		return g.Load(tensor.Uint8, at).Greater(0)
	case tensor.BFloat16:
		return g.Load(tensor.Uint16, at).ShiftLeft(16).AsFloat()
	}
	x := Vec{f: g.f, typ: g.laneType(memory)}
	for i := range g.Vectors {
		x.values = append(x.values, g.f.backend.load(memory, x.typ, at.Offset(i*g.One().Elements()*memory.Size()), g.part))
	}
	return x
}

// Store writes consecutive elements.
func (g Group) Store(memory tensor.DType, at Mem, x Vec) {
	switch {
	case x.typ == tensor.Bool:
		x = x.Select(g.f.Constant(integerOf(g.laneSize), 1), 0)
	case memory == tensor.BFloat16:
		bits := x.Bits()
		high := bits.ShiftRight(16)
		nearest := bits.Add(high.And(1)).Add(0x7fff).ShiftRight(16) // A tie goes to the even one.
		memory, x = tensor.Uint16, x.IsNaN().Select(high.Or(0x40), nearest)
	}
	if memory == tensor.Bool {
		memory = tensor.Uint8
	}
	for i := range g.Vectors {
		g.f.backend.store(memory, x.typ, at.Offset(i*g.One().Elements()*memory.Size()), g.part, x.at(i))
	}
	clear(g.f.loaded)
}

// Broadcast returns a vector with one element of memory in every lane.
func (f *Func) Broadcast(t tensor.DType, at Mem) Vec {
	return Vec{f, t, []value{f.backend.element(t, at, false)}}
}

// Factor is [Func.Broadcast] for the last operand of [Vec.AddProduct], where some targets can do with less.
// It must be used before the address changes.
func (f *Func) Factor(t tensor.DType, at Mem) Vec {
	return Vec{f, t, []value{f.backend.element(t, at, isFloat(t))}}
}

// Repeated returns a vector of integers with an int in every lane.
func (f *Func) Repeated(t tensor.DType, x Int) Vec {
	return Vec{f, t, []value{{register: f.backend.repeatInteger(t, x.register)}}}
}

// LaneNumbers returns the integers 0, 1, 2 and so on.
func (f *Func) LaneNumbers(t tensor.DType) Vec {
	if f.Path == simd.Go {
		return f.Constant(t, 0)
	}
	at := Mem{offset: f.constants.lanes(f.vectorSize, t.Size(), func(i int) uint64 { return uint64(i) })}
	return f.Whole(t.Size(), 1).Operand(t, at)
}

// QuadLanes returns how many lanes of a size [Vec.Zip] keeps together, and [Func.LoadQuads] reads from one address.
func (f *Func) QuadLanes(size int) int { return min(16/size, f.Lanes(size)) }

// LoadQuads fills a vector with so many lanes from each address.
func (f *Func) LoadQuads(t tensor.DType, at ...Mem) Vec {
	return Vec{f, t, []value{{register: f.backend.loadQuads(t, at)}}}
}

// StoreQuads is the inverse of [Func.LoadQuads]. It writes in order, so the addresses may overlap.
func (f *Func) StoreQuads(x Vec, at ...Mem) {
	f.backend.storeQuads(x.typ, at, f.inRegister(x.typ, x.values[0]))
	clear(f.loaded)
}
