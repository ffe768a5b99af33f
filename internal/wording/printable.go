package wording

import (
	"strconv"
	"strings"
)

// Printable quotes a text that could otherwise break a line, or steer a terminal.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
