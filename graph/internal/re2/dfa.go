package re2

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// The DFA remembers where each list of threads goes on each character, which makes most searches
// several times faster. It leaves whatever it can't do within its bounds to the NFA.

const (
	maxStates  = 256
	maxThreads = 1 << 10 // in a state
	maxWide    = 1 << 12 // transitions on characters that are not ASCII
)

// state is the threads of one attempt at a match, between two characters.
type state struct {
	threads               []thread
	matches, matchesAtEnd bool
	next                  [utf8.RuneSelf]*state
}

type wideTransition struct {
	from      *state
	character string
}

// dfa is the states that have been met so far, either in full matches or in other searches.
type dfa struct {
	full   bool
	starts [2]*state // at the start of the text, and anywhere else
	states map[string]*state
	wide   map[wideTransition]*state
}

// search sets best to the leftmost match from a position on or, if the DFA is for those, to one that spans the text.
func (m *machine) search(d *dfa, from int) bool {
	anchored, at := d.full || m.anchored, from
	// Each attempt starts afresh, so failures may read the text only a few times over.
	for read := 0; m.suitsDFA && read <= 8*(at-from)+256; at++ {
		if !anchored && !m.mayBeEmpty {
			at = m.skipToFirstByte(at)
		}
		end, stop, ok := m.attempt(d, at)
		if !ok {
			break
		}
		if end >= 0 {
			m.best = append(m.best[:0], at, end)
			return len(m.unset) == 0 || m.findGroups() || m.simulate(at, d.full)
		}
		if read += stop - at; anchored || at == len(m.text) {
			return false
		}
	}
	return m.simulate(at, d.full)
}

// attempt returns the end of the match that starts at a position, or -1, and how far it read.
func (m *machine) attempt(d *dfa, at int) (end, stop int, ok bool) {
	text, start := m.text, &d.starts[min(at, 1)]
	if *start == nil {
		*start = m.stateOf(d, []uint32{m.start}, at == 0)
	}
	s, end := *start, -1
	for ; s != nil && at < len(text) && len(s.threads) > 0; m.count(1) {
		if s.matches {
			end = at
		}
		if b := text[at]; b >= utf8.RuneSelf {
			_, size, _ := decode(text[at:])
			s, at = m.afterWide(d, s, text[at:][:max(size, 1)]), at+max(size, 1)
			continue
		} else if s.next[b] == nil {
			s.next[b] = m.after(d, s, text[at:][:1])
		}
		s, at = s.next[text[at]], at+1
	}
	if s != nil && at == len(text) && s.matchesAtEnd {
		end = at
	}
	m.count(1)
	return end, at, s != nil
}

func (m *machine) afterWide(d *dfa, s *state, character string) *state {
	next := d.wide[wideTransition{s, character}]
	if next == nil {
		if d.wide == nil || len(d.wide) == maxWide {
			d.wide = map[wideTransition]*state{}
		}
		next = m.after(d, s, character)
		d.wide[wideTransition{s, strings.Clone(character)}] = next
	}
	return next
}

// after returns the state that follows a character, or nil if there is no room for it.
func (m *machine) after(d *dfa, s *state, character string) *state {
	var pcs []uint32
	for _, t := range s.threads {
		if in := &m.insts[t.pc]; in.op == syntax.InstRune && in.sizeAt(character, 0) > 0 {
			pcs = append(pcs, in.out)
		}
	}
	m.count(len(s.threads))
	return m.stateOf(d, pcs, false)
}

// stateOf returns the state of threads that go on from some instructions, or nil if there is no room for it.
func (m *machine) stateOf(d *dfa, pcs []uint32, atStart bool) *state {
	var context syntax.EmptyOp
	if atStart {
		context = syntax.EmptyBeginText
	}
	key := []byte{byte(context)}
	for _, pc := range pcs {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	if known := d.states[string(key)]; known != nil || len(d.states) == maxStates {
		return known
	}
	_, matchAtEnd := m.closure(pcs, context|syntax.EmptyEndText)
	threads, match := m.closure(pcs, context)
	if len(threads) > maxThreads {
		return nil
	}
	s := &state{matches: match >= 0 && !d.full, matchesAtEnd: matchAtEnd >= 0}
	if s.matches {
		threads = threads[:match+1] // The rest are less preferred.
	}
	if s.threads = slices.Clone(threads); d.states == nil {
		d.states = map[string]*state{}
	}
	d.states[string(key)] = s
	return s
}

// closure returns the threads that some instructions lead to, and which of them is a match, or -1.
func (m *machine) closure(pcs []uint32, context syntax.EmptyOp) (threads []thread, match int) {
	m.now.clear()
	m.enter(0, context)
	for _, pc := range pcs {
		m.add(m.now, pc, 0, nil)
	}
	return m.now.threads, slices.IndexFunc(m.now.threads, func(t thread) bool { return m.insts[t.pc].op == syntax.InstMatch })
}
