package re2

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
)

// RE2 and package syntax have one grammar, but for two escapes. RE2 has \C, which is any byte.
// And its category C, unlike Go's, leaves out the code points that are unassigned.

const (
	// anyByte stands for \C in a class, and anyByteGroup names the group that carries it through the parser.
	anyByte      = unicode.MaxRune + 1
	anyByteGroup = "re2_any_byte"

	escapePattern = `\\[pP]\{\^?C\}|\\[pP]C|\\.`
)

var (
	escapes = regexp.MustCompile(`(?s)` + escapePattern)
	// tokens finds quoted text, classes, and the escapes outside both.
	tokens = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|` + escapePattern)
)

func parse(pattern string) (*syntax.Regexp, error) {
	tree, err := syntax.Parse(tokens.ReplaceAllStringFunc(pattern, translate), syntax.Perl)
	if err == nil {
		replaceAnyBytes(tree, new(int))
	}
	return tree, err
}

func translate(token string) string {
	switch {
	case token == `\C`:
		return "(?P<" + anyByteGroup + ">.)"
	case strings.HasPrefix(token, "["):
		return escapes.ReplaceAllStringFunc(token, expandCategoryC)
	case expandCategoryC(token) != token:
		return "[" + expandCategoryC(token) + "]"
	}
	return token
}

func expandCategoryC(escape string) string {
	switch escape {
	case `\pC`, `\p{C}`, `\P{^C}`:
		return `\p{Cc}\p{Cf}\p{Co}\p{Cs}`
	case `\PC`, `\P{C}`, `\p{^C}`:
		return `\pL\pM\pN\pP\pS\pZ\p{Cn}`
	}
	return escape
}

// replaceAnyBytes turns the groups that stand for \C into classes, and numbers the others again.
func replaceAnyBytes(node *syntax.Regexp, groups *int) {
	switch {
	case node.Name == anyByteGroup:
		*node = syntax.Regexp{Op: syntax.OpCharClass, Rune: []rune{anyByte, anyByte}}
	case node.Op == syntax.OpCapture:
		*groups++
		node.Cap = *groups
	}
	for _, sub := range node.Sub {
		replaceAnyBytes(sub, groups)
	}
}
