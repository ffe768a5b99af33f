// Package re2 matches regular expressions as the RE2 library does, which is TensorFlow's.
//
// Package regexp has the same syntax, but reads characters where RE2 reads bytes, so the two
// differ on invalid UTF-8 and on \B. Nor can it be interrupted within a long string.
package re2

import (
	"regexp/syntax"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	insts  []inst
	start  uint32
	groups int

	assertions syntax.EmptyOp // all that it has
	suitsDFA   bool           // it reads whole characters, and asserts only the ends of the text
	anchored   bool           // a match can start only where the text does
	mayBeEmpty bool           // or else a match starts with one of firstBytes
	firstBytes [256]bool
	soleFirst  int // the one member of firstBytes, or -1
	machines   sync.Pool
}

// inst is a [syntax.Inst]. All that read a character are an InstRune.
type inst struct {
	op       syntax.InstOp
	out, arg uint32
	class
}

// Compile parses a pattern.
func Compile(pattern string) (*Regexp, error) {
	tree, err := parse(pattern)
	if err != nil {
		return nil, err
	}
	prog, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	re := &Regexp{
		insts: make([]inst, len(prog.Inst)), start: uint32(prog.Start), groups: tree.MaxCap(),
		anchored: prog.StartCond()&syntax.EmptyBeginText != 0, soleFirst: -1, suitsDFA: true,
	}
	for pc, from := range prog.Inst {
		re.insts[pc] = inst{op: from.Op, out: from.Out, arg: from.Arg}
		if from.Op >= syntax.InstRune {
			re.insts[pc].op, re.insts[pc].class = syntax.InstRune, newClass(rangesOf(from))
			re.suitsDFA = re.suitsDFA && !re.insts[pc].hasByte(utf8.RuneSelf)
		} else if from.Op == syntax.InstEmptyWidth {
			re.assertions |= syntax.EmptyOp(from.Arg)
		}
	}
	re.suitsDFA = re.suitsDFA && re.assertions&^(syntax.EmptyBeginText|syntax.EmptyEndText) == 0
	re.findFirstBytes(re.start, make([]bool, len(re.insts)))
	if first := slices.Index(re.firstBytes[:], true); !slices.Contains(re.firstBytes[first+1:], true) {
		re.soleFirst = first
	}
	return re, nil
}

// Groups returns how many groups the pattern captures.
func (re *Regexp) Groups() int { return re.groups }

// rangesOf returns the first and last character of each range that an instruction reads, in order.
func rangesOf(in syntax.Inst) []rune {
	if len(in.Rune) != 1 {
		return in.Rune
	}
	r := in.Rune[0]
	ranges := []rune{r, r}
	for other := unicode.SimpleFold(r); other != r && syntax.Flags(in.Arg)&syntax.FoldCase != 0; other = unicode.SimpleFold(other) {
		ranges = append(ranges, other, other)
	}
	slices.Sort(ranges)
	return ranges
}

func (re *Regexp) findFirstBytes(pc uint32, seen []bool) {
	for ; !seen[pc]; pc = re.insts[pc].out {
		seen[pc] = true
		switch in := &re.insts[pc]; in.op {
		case syntax.InstMatch:
			re.mayBeEmpty = true
			return
		case syntax.InstRune:
			in.markFirstBytes(&re.firstBytes)
			return
		case syntax.InstAlt:
			re.findFirstBytes(in.arg, seen)
		default:
		}
	}
}
