package re2

import "regexp/syntax"

// The NFA runs all the ways to match side by side, a byte at a time, so a search takes linear time and constant memory.

// queue is the threads at one position, the preferred first.
type queue struct {
	threads []thread
	bounds  []int // those of the groups, for each thread in turn
}

type thread struct {
	pc     uint32
	unread int32 // bytes that are left of a character that has matched
	start  int
}

func (q *queue) push(t thread, bounds []int) {
	if q.threads = append(q.threads, t); len(bounds) > 0 {
		q.bounds = append(q.bounds, bounds...)
	}
}

func (q *queue) clear() { q.threads, q.bounds = q.threads[:0], q.bounds[:0] }

// simulate is [machine.search] for any pattern and text.
func (m *machine) simulate(from int, full bool) (found bool) {
	text, anchored := m.text, full || m.anchored
	m.now.clear()
	for at := from; at <= len(text); at++ {
		if len(m.now.threads) == 0 {
			if found || anchored && at > 0 {
				break
			}
			if !anchored && !m.mayBeEmpty {
				at = m.skipToFirstByte(at)
			}
			m.enter(at, m.contextAt(at))
		}
		if !found && (at == 0 || !anchored) && (m.mayBeEmpty || at < len(text) && m.firstBytes[text[at]]) {
			m.add(m.now, m.start, at, m.unset)
		}
		m.count(1 + len(m.now.threads))
		found = m.step(at, full) || found
	}
	return found
}

// step takes the threads over the byte at a position, and reports whether one has matched before it.
func (m *machine) step(at int, full bool) (found bool) {
	now, next, width, ended := m.now, m.next, len(m.unset), at == len(m.text)
	m.now, m.next = next, now
	m.enter(at+1, m.contextAt(at+1))
	next.clear()
	for i, t := range now.threads {
		in, bounds := &m.insts[t.pc], now.bounds[i*width:][:width]
		switch {
		case in.op == syntax.InstMatch:
			if ended || !full { // The threads after this one are less preferred, so they end here.
				m.best = append(append(m.best[:0], t.start, at), bounds...)
				return true
			}
		case ended:
		case t.unread == 1 || t.unread == 0 && in.hasByte(m.text[at]):
			m.add(next, in.out, t.start, bounds)
		case t.unread > 1:
			next.push(thread{t.pc, t.unread - 1, t.start}, bounds)
		case m.text[at] >= 0x80:
			if size := in.multibyteSize(m.text[at:]); size > 0 {
				next.push(thread{t.pc, int32(size - 1), t.start}, bounds)
			}
		}
	}
	return false
}

// enter starts a round of adding threads.
func (m *machine) enter(at int, context syntax.EmptyOp) {
	m.round, m.at, m.context = m.round+1, at, context
}

// add queues a thread at each instruction that reads or matches, and that pc leads to without reading.
func (m *machine) add(q *queue, pc uint32, start int, bounds []int) {
	for m.added[pc] != m.round {
		m.added[pc] = m.round
		in := &m.insts[pc]
		switch in.op {
		case syntax.InstRune, syntax.InstMatch:
			q.push(thread{pc: pc, start: start}, bounds)
			return
		case syntax.InstAlt:
			m.add(q, in.out, start, bounds)
			pc = in.arg
			continue
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(in.arg)&^m.context != 0 {
				return
			}
		case syntax.InstCapture:
			if slot := int(in.arg) - 2; slot < len(bounds) {
				outer := bounds[slot]
				bounds[slot] = m.at
				m.add(q, in.out, start, bounds)
				bounds[slot] = outer
				return
			}
		default: // InstNop, or InstFail, which leads to itself.
		}
		pc = in.out
	}
}

func (m *machine) contextAt(at int) syntax.EmptyOp {
	if m.assertions == 0 || at > len(m.text) {
		return 0
	}
	before, after := rune(-1), rune(-1)
	if at > 0 {
		before = rune(m.text[at-1])
	}
	if at < len(m.text) {
		after = rune(m.text[at])
	}
	return syntax.EmptyOpContext(before, after)
}
