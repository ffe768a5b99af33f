// Package wording holds the phrases that error messages share.
package wording

import (
	"fmt"
	"slices"
	"strings"
)

const mostChoices = 20

// Choices lists valid names in order, quoted, and cut short if there are many.
func Choices(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	quoted := make([]string, min(len(names), mostChoices))
	for i := range quoted {
		quoted[i] = fmt.Sprintf("%q", names[i])
	}
	list := strings.Join(quoted, ", ")
	if more := len(names) - len(quoted); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}

// Keys lists a map's keys as [Choices] does.
func Keys[V any](m map[string]V) string {
	names := make([]string, 0, len(m))
	for name := range m {
		names = append(names, name)
	}
	return Choices(names)
}
