package re2

import (
	"iter"
	"regexp/syntax"
	"strings"
)

// Poller is called every few microseconds during a long search, which it can end by a panic.
type Poller interface{ Poll() }

const (
	stepsPerPoll = 1 << 10 // a step takes one thread over one byte
	bytesPerPoll = 1 << 14 // of those that can't start a match
)

// FullMatch reports whether the pattern matches all of a text.
func (re *Regexp) FullMatch(p Poller, text string) bool {
	m := re.machine(p, text, 0)
	defer m.release()
	return m.search(&m.fullMatches, 0)
}

// Matches yields the matches that a global replacement replaces. Each is the start and end of the whole
// and of so many groups, or -1 for a group that took no part. It lasts until the next is yielded.
func (re *Regexp) Matches(p Poller, text string, groups int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		m := re.machine(p, text, groups)
		for at, lastEnd := 0, -1; m.advance(&at, &lastEnd); {
			if !yield(m.best) {
				break
			}
		}
		m.release()
	}
}

// machine is what one search at a time needs.
type machine struct {
	*Regexp
	poller Poller
	text   string
	steps  int // since the last poll

	fullMatches, searches dfa

	now, next *queue
	at        int            // where the threads that are being added are
	context   syntax.EmptyOp // the assertions that hold there
	round     uint64         // counts the positions that have been visited
	added     []uint64       // for each instruction, the last round in which a thread reached it
	unset     []int          // the bounds of groups that have not been entered
	visited   []uint64       // a bit for each instruction and position that backtracking has tried
	best      []int
}

func (re *Regexp) machine(p Poller, text string, groups int) *machine {
	m, ok := re.machines.Get().(*machine)
	if !ok {
		m = &machine{Regexp: re, fullMatches: dfa{full: true}, now: new(queue), next: new(queue), added: make([]uint64, len(re.insts))}
	}
	m.poller, m.text, m.unset = p, text, m.unset[:0]
	for range 2 * groups {
		m.unset = append(m.unset, -1)
	}
	return m
}

func (m *machine) release() {
	m.poller, m.text = nil, ""
	m.machines.Put(m)
}

func (m *machine) count(steps int) {
	if m.steps += steps; m.steps >= stepsPerPoll {
		m.steps = 0
		m.poller.Poll()
	}
}

// advance finds the next match that is not an empty one at the end of the last.
func (m *machine) advance(at, lastEnd *int) bool {
	for *at <= len(m.text) && m.search(&m.searches, *at) {
		if m.best[1] != *lastEnd {
			*at, *lastEnd = m.best[1], m.best[1]
			return true
		}
		if *at == len(m.text) {
			break
		}
		if _, size, wellFormed := decode(m.text[*at:]); wellFormed {
			*at += size
		} else {
			*at++
		}
	}
	return false
}

// skipToFirstByte returns the next position at which a match might start, or the end.
func (m *machine) skipToFirstByte(at int) int {
	for {
		window := m.text[at:min(at+bytesPerPoll, len(m.text))]
		if m.soleFirst < 0 {
			for i := range len(window) {
				if m.firstBytes[window[i]] {
					return at + i
				}
			}
		} else if i := strings.IndexByte(window, byte(m.soleFirst)); i >= 0 {
			return at + i
		}
		if at += len(window); at == len(m.text) {
			return at
		}
		m.poller.Poll()
	}
}
