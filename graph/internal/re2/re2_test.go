package re2

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

type pollCounter int

func (p *pollCounter) Poll() { *p++ }

func mustCompile(t testing.TB, pattern string) *Regexp {
	t.Helper()
	re, err := Compile(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return re
}

func randomPattern(random *rand.Rand, depth int) string {
	atoms := []string{"a", "b", "é", ".", "[^a]", `\pL`, `\s`, "(?i:k)", `\b`, "^", "$", "(?m:^)", ""}
	if depth == 0 {
		return atoms[random.IntN(len(atoms))]
	}
	forms := []string{"%s%s", "%s%s", "%s|%s", "(%s)%s", "(%s)*%s", "(?:%s)+%s", "%s(%s)?", "(?:%s)*?%s", "%s(?:%s){1,2}"}
	return fmt.Sprintf(forms[random.IntN(len(forms))], randomPattern(random, depth-1), randomPattern(random, random.IntN(depth)))
}

func TestValidTextMatchesAsInPackageRegexp(t *testing.T) {
	random, letters := rand.New(rand.NewPCG(1, 2)), []rune("aab \néK\u212a日")
	for range 1000 {
		pattern := randomPattern(random, random.IntN(4))
		re, reference, whole := mustCompile(t, pattern), regexp.MustCompile(pattern), regexp.MustCompile(`\A(?:`+pattern+`)\z`)
		for range 8 {
			text := ""
			for range random.IntN(7) {
				text += string(letters[random.IntN(len(letters))])
			}
			var got [][]int
			for match := range re.Matches(new(pollCounter), text, re.Groups()) {
				got = append(got, slices.Clone(match))
			}
			what := fmt.Sprintf("%q in %q", pattern, text)
			expect.Equal(t, "the matches of "+what, got, reference.FindAllStringSubmatchIndex(text, -1))
			if len(got) > 0 {
				m := re.machine(new(pollCounter), text, re.Groups())
				expect.Equal(t, "whether the NFA finds "+what, m.simulate(0, false), true)
				expect.Equal(t, "the NFA's match of "+what, m.best, got[0])
			}
			got = nil
			for match := range re.Matches(new(pollCounter), text, 0) {
				got = append(got, slices.Clone(match))
			}
			expect.Equal(t, "the matches, without groups, of "+what, got, reference.FindAllStringIndex(text, -1))
			expect.Equal(t, "the full match of "+what, re.FullMatch(new(pollCounter), text), whole.MatchString(text))
		}
	}
}

// The expected matches are TensorFlow 2.19's.
func TestWhereRE2DiffersFromPackageRegexp(t *testing.T) {
	for _, c := range []struct{ pattern, text, want string }{
		{`.`, "\xffa\xe2\x82\xc3\xc3\xa9", "\xff<a>\xe2\x82\xc3<é>"},
		{`[^a]`, "\xe0\x80\x80\xf4\x90\x80\x80\xc0\xaf", "<\xe0\x80\x80><\xf4\x90\x80\x80>\xc0\xaf"},
		{`[^é]`, "\xe0\x80\x80\xed\xa0\x80", "\xe0\x80\x80<\xed\xa0\x80>"},
		{`\x{fffd}`, "\xff\ufffd", "\xff<\ufffd>"},
		{`x*`, "\xed\xa0\x80\xc0\xaf", "<>\xed\xa0\x80<>\xc0<>\xaf<>"},
		{`\B`, "x\u00a0y", "x\xc2<>\xa0y"},
		{`\C`, "é", "<\xc3><\xa9>"},
		{`\\C|\Q\C[`, `\C`, `<\C>`},
		{`\pC`, "\u0378\x01", "\u0378<\x01>"},
		{`[a\PC]`, "\u0378\x01", "<\u0378>\x01"},
	} {
		got, end := "", 0
		for match := range mustCompile(t, c.pattern).Matches(new(pollCounter), c.text, 0) {
			got, end = got+c.text[end:match[0]]+"<"+c.text[match[0]:match[1]]+">", match[1]
		}
		expect.Equal(t, c.pattern, got+c.text[end:], c.want)
	}
	expect.Equal(t, `the groups of \C(a)`, mustCompile(t, `\C(a)`).Groups(), 1)
	_, err := Compile(`[]\C]`)
	expect.Equal(t, `whether \C is refused in a class`, err != nil, true)
}

func TestTheNFATakesOverWhereTheDFAGivesUp(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, 1<<12)
	for i := range text {
		text[i] = "ab"[random.IntN(2)]
	}
	text = append(text, " abc"...)
	for _, pattern := range []string{`[ab]*a[ab]{12}`, `[ab]+c`} { // too many states, and too many attempts
		var got [][]int
		for match := range mustCompile(t, pattern).Matches(new(pollCounter), string(text), 0) {
			got = append(got, slices.Clone(match))
		}
		expect.Equal(t, pattern, got, regexp.MustCompile(pattern).FindAllIndex(text, -1))
	}
}

func TestALongSearchPolls(t *testing.T) {
	text := strings.Repeat("a", 1<<18)
	for _, pattern := range []string{"b", "[bc]", "a", "", "(a|aa)*b", `\B`} {
		var polls pollCounter
		for range mustCompile(t, pattern).Matches(&polls, text, 0) {
			continue
		}
		expect.Equal(t, fmt.Sprintf("whether the %d polls for %q are enough", polls, pattern), int(polls) >= len(text)/bytesPerPoll-1, true)
	}
}

func BenchmarkAgainstPackageRegexp(b *testing.B) {
	text := strings.Repeat("The film, to my surprise, was good! <br />Très bien. ", 4)
	for _, pattern := range []string{`[[:punct:]]`, `\s+`, `<br />`, `(\w+), (\w+)`, `\pL+`, `^.*good.*$`, `^[^@]+$`, `\b(?:the|to|was)\b`, `(.*)good(.*)`} {
		re, reference := mustCompile(b, pattern), regexp.MustCompile(pattern)
		b.Run(pattern+"/re2", func(b *testing.B) {
			for p := new(pollCounter); b.Loop(); {
				for range re.Matches(p, text, re.Groups()) {
					continue
				}
			}
		})
		b.Run(pattern+"/regexp", func(b *testing.B) {
			for b.Loop() {
				reference.ReplaceAllString(text, "")
			}
		})
	}
}
