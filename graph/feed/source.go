package feed

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/messages/errs"
)

// source is FILE[KEY]:OPTION:OPTION, parsed. An option that is not stated is zero.
type source struct {
	path, extension, key string
	isBare               bool // The source is one value with no quotation marks, such as .5 or True.

	header, noHeader bool
	separator        byte
	decimalMark      byte
	skip             int    // lines
	blank            string // "keep" or "skip"
}

var (
	sourceParts = regexp.MustCompile(`(?i)^(.*\.(?:npz|json|csv|tsv|txt))(?:\[(.*)\])?(:[^/\\]*)?$`)
	separators  = map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', "space": ' ', "none": noSeparator}
	marks       = map[string]byte{"comma": ',', "point": '.'}
)

func (s *source) parse(text string) error {
	var options string
	s.path = text
	if parts := sourceParts.FindStringSubmatch(text); parts != nil {
		s.path, s.key, options = parts[1], parts[2], parts[3]
	}
	s.extension = strings.ToLower(filepath.Ext(s.path))
	for _, option := range strings.Split(options, ":")[1:] {
		name, value, _ := strings.Cut(option, "=")
		switch lines, _ := strconv.Atoi(value); {
		case s.extension == ".npz" || s.extension == ".json":
			return errs.Invalid("only a table takes an option such as :%s", option)
		case option == "header" || option == "no-header":
			s.header, s.noHeader = option == "header", option == "no-header"
		case name == "sep" && separators[value] != 0:
			s.separator = separators[value]
		case name == "decimal" && marks[value] != 0:
			s.decimalMark = marks[value]
		case option == "blank=keep" || option == "blank=skip":
			s.blank = value
		case name == "skip" && (lines > 0 || value == "0"):
			s.skip = lines
		default:
			return errs.Invalid("unknown option :%s; a table takes :header, :no-header, :skip=LINES, :blank=keep|skip, :decimal=comma|point and :sep=comma|semicolon|tab|space|none", option)
		}
	}
	return nil
}

// asLiteral returns a source as JSON, if it is a value and not a file's name.
func asLiteral(source string) (string, bool) {
	switch {
	case source == "":
		return "", false
	case json.Valid([]byte(source)):
		return source, true
	case json.Valid([]byte("[" + source + "]")):
		return "[" + source + "]", true
	case isValue(source): // such as .5, NaN or True
		return `"` + source + `"`, true
	}
	return source, strings.HasPrefix(source, "[") && strings.HasSuffix(source, "]") && !sourceParts.MatchString(source)
}
