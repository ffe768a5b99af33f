package text

import (
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// regexSlowness is about how many times slower a match is than a copy.
const regexSlowness = 32

// regexOps rely on Go's regular expressions having the syntax of RE2, which TensorFlow uses.
func regexOps() []op.Op {
	cost := func(inputs []*tensor.Tensor) int { return regexSlowness * textCost(inputs) }
	return []op.Op{{
		Signature: "StaticRegexFullMatch(input: string) -> (output: bool) {pattern: string}",
		Shape:     op.SameShape, Kernel: byAttributes(fullMatch), Cost: cost,
	}, {
		Signature: "RegexFullMatch(input: string, pattern: string) -> (output: bool)",
		Shape:     op.SameShape, Kernel: byInputs(fullMatch), Cost: cost,
	}, {
		Signature: "StaticRegexReplace(input: string) -> (output: string) {pattern: string, rewrite: string, replace_global: bool = true}",
		Shape:     op.SameShape, Kernel: byAttributes(replace), Cost: cost,
	}, {
		Signature: "RegexReplace(input: string, pattern: string, rewrite: string) -> (output: string) {replace_global: bool = true}",
		Shape:     op.SameShape, Kernel: byInputs(replace), Cost: cost,
	}}
}

// search is what a regular expression op is asked to do.
type search struct {
	pattern, rewrite string
	global           bool
}

func byAttributes(prepare func(search) (op.Kernel, error)) kit.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		return prepare(search{n.Str("pattern"), n.Str("rewrite"), n.Bool("replace_global")})
	}
}

// byInputs compiles again only when the search changes, which it seldom does.
func byInputs(prepare func(search) (op.Kernel, error)) kit.Factory {
	type prepared struct {
		search
		kernel op.Kernel
	}
	return func(n *op.Node) (op.Kernel, error) {
		global := n.Bool("replace_global")
		var latest atomic.Pointer[prepared]
		return func(c *op.Context) (err error) {
			s := search{global: global}
			if s.pattern, err = kit.Scalar[string](c.Inputs[1], "pattern"); err == nil && len(c.Inputs) > 2 {
				s.rewrite, err = kit.Scalar[string](c.Inputs[2], "rewrite")
			}
			if err != nil {
				return err
			}
			p := latest.Load()
			if p == nil || p.search != s {
				p = &prepared{search: s}
				if p.kernel, err = prepare(s); err != nil {
					return err
				}
				latest.Store(p)
			}
			return p.kernel(c)
		}, nil
	}
}

func compile(pattern string) (*regexp.Regexp, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, errs.Invalid("pattern %q is invalid: %w", pattern, err)
	}
	return re, nil
}

func fullMatch(s search) (op.Kernel, error) {
	re, err := compile(s.pattern) // Alone first, since the group around it could hide a stray parenthesis.
	if err != nil {
		return nil, err
	}
	if re, err = compile(`\A(?:` + re.String() + `)\z`); err != nil {
		return nil, err
	}
	return each(re.MatchString), nil
}

func replace(s search) (op.Kernel, error) {
	re, err := compile(s.pattern)
	if err != nil {
		return nil, err
	}
	template, highest, intact := templateOf(s.rewrite)
	switch {
	case highest > re.NumSubexp() || !intact && !s.global: // RE2 replaces nothing, and TensorFlow doesn't complain.
		return each(func(text string) string { return text }), nil
	case s.global:
		return each(func(text string) string { return re.ReplaceAllString(text, template) }), nil
	}
	return each(func(text string) string {
		match := re.FindStringSubmatchIndex(text)
		if match == nil {
			return text
		}
		return string(re.ExpandString([]byte(text[:match[0]]), template, text, match)) + text[match[1]:]
	}), nil
}

// templateOf translates RE2's \1 into Go's ${1}, up to the first escape that RE2 doesn't know.
func templateOf(rewrite string) (template string, highestGroup int, intact bool) {
	for {
		plain, rest, escaped := strings.Cut(rewrite, `\`)
		template += strings.ReplaceAll(plain, "$", "$$")
		switch {
		case strings.HasPrefix(rest, `\`):
			template += `\`
		case rest != "" && rest[0]-'0' <= 9:
			template += "${" + rest[:1] + "}"
			highestGroup = max(highestGroup, int(rest[0]-'0'))
		default:
			return template, highestGroup, !escaped
		}
		rewrite = rest[1:]
	}
}
