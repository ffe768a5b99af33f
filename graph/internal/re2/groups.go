package re2

import (
	"regexp/syntax"
	"slices"
)

// maxVisits bounds instructions × positions, and so the time and the depth of backtracking.
const maxVisits = 1 << 16

// findGroups completes best, which holds the bounds of a match, unless that is too long to backtrack over.
func (m *machine) findGroups() bool {
	visits := (m.best[1] - m.best[0] + 1) * len(m.insts)
	if visits > maxVisits {
		return false
	}
	m.visited = slices.Grow(m.visited[:0], visits/64+1)[:visits/64+1]
	clear(m.visited)
	m.best = append(m.best, m.unset...)
	m.count(visits)
	return m.backtrack(m.start, m.best[0])
}

// backtrack reports whether a match can be completed from an instruction and a position. It tries no choice twice.
func (m *machine) backtrack(pc uint32, at int) bool {
	for ; at <= m.best[1]; pc = m.insts[pc].out {
		switch in := &m.insts[pc]; in.op {
		case syntax.InstRune:
			size := in.sizeAt(m.text, at)
			if at += size; size == 0 {
				return false
			}
		case syntax.InstAlt:
			visit := uint((at-m.best[0])*len(m.insts)) + uint(pc)
			if m.visited[visit/64]>>(visit%64)&1 != 0 {
				return false
			}
			m.visited[visit/64] |= 1 << (visit % 64)
			return m.backtrack(in.out, at) || m.backtrack(in.arg, at)
		case syntax.InstCapture:
			if slot := int(in.arg); slot < len(m.best) {
				outer := m.best[slot]
				if m.best[slot] = at; m.backtrack(in.out, at) {
					return true
				}
				m.best[slot] = outer
				return false
			}
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(in.arg)&^m.contextAt(at) != 0 {
				return false
			}
		case syntax.InstNop:
		default:
			return in.op == syntax.InstMatch
		}
	}
	return false
}
