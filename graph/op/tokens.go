package op

import (
	"strings"
	"unicode/utf8"
)

// tokensOf cuts a signature into words, numbers, quoted strings and marks.
// Every process reads all the built-in signatures as it starts, and a regular expression is slow at it.
func tokensOf(signature string) []string {
	tokens := make([]string, 0, len(signature)/2)
	for rest := strings.TrimSpace(signature); rest != ""; {
		end := tokenLength(rest)
		tokens, rest = append(tokens, rest[:end]), strings.TrimSpace(rest[end:])
	}
	return tokens
}

func tokenLength(text string) int {
	for _, mark := range [...]string{"->", ">=", "..."} {
		if strings.HasPrefix(text, mark) {
			return len(mark)
		}
	}
	if text[0] == '\'' {
		return strings.IndexByte(text[1:], '\'') + 2 // With no closing quote, it stands alone.
	}
	unsigned := strings.TrimPrefix(text, "-")
	isNumber, end := unsigned != "" && isDigit(unsigned[0]), len(text)-len(unsigned)
	for ; end < len(text); end++ {
		c := text[end]
		inNumber := c == '.' || c == 'e' || (c == '-' || c == '+') && text[end-1] == 'e'
		if fits := isDigit(c) || isNumber && inNumber || !isNumber && isLetter(c); !fits {
			break
		}
	}
	if end == 0 {
		_, end = utf8.DecodeRuneInString(text)
	}
	return end
}

// isName reports whether a token is a word that starts with no digit or sign.
func isName(token string) bool { return token != "" && isLetter(token[0]) }

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' }
