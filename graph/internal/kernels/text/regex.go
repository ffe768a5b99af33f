package text

import (
	"strings"
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/re2"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	// regexSlowness is about how many times slower a match is than a copy.
	regexSlowness = 32
	// maxPattern keeps short the compiling of a pattern, which can't be interrupted. RE2's own limit, on memory, is about this.
	maxPattern = 1 << 20
	// compiledSize is about the memory that compiling takes for each byte of a pattern.
	compiledSize = 256
)

func regexOps() []op.Op {
	cost := textCostTimes(regexSlowness)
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

func byAttributes(prepare func(search) (op.Kernel, error)) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		return prepare(search{n.Str("pattern"), n.Str("rewrite"), n.Bool("replace_global")})
	}
}

// byInputs compiles again only when the search changes, which it seldom does.
func byInputs(prepare func(search) (op.Kernel, error)) kernelutil.Factory {
	type prepared struct {
		search
		kernel op.Kernel
	}
	return func(n *op.Node) (op.Kernel, error) {
		global := n.Bool("replace_global")
		var latest atomic.Pointer[prepared]
		return func(c *op.Context) (err error) {
			s := search{global: global}
			if s.pattern, err = kernelutil.Scalar[string](c.Inputs[1], "pattern"); err == nil && len(c.Inputs) > 2 {
				s.rewrite, err = kernelutil.Scalar[string](c.Inputs[2], "rewrite")
			}
			if err != nil {
				return err
			}
			p := latest.Load()
			if p == nil || p.search != s {
				c.Reserve(min(len(s.pattern), maxPattern), compiledSize)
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

func compile(pattern string) (*re2.Regexp, error) {
	if len(pattern) > maxPattern {
		return nil, errs.Invalid("the pattern has %d bytes, which is over the limit of %d", len(pattern), maxPattern)
	}
	re, err := re2.Compile(pattern)
	if err != nil {
		return nil, errs.Invalid("pattern %q is invalid: %w", pattern, err)
	}
	return re, nil
}

func fullMatch(s search) (op.Kernel, error) {
	re, err := compile(s.pattern)
	return each(regexSlowness, func(b *builder, text string) bool { return re.FullMatch(b.Context, text) }), err
}

func replace(s search) (op.Kernel, error) {
	re, err := compile(s.pattern)
	if err != nil {
		return nil, err
	}
	rewrite, highest, intact := parseRewrite(s.rewrite)
	if highest > re.Groups() || !intact && !s.global { // RE2 replaces nothing, and TensorFlow doesn't complain.
		return each(0, func(_ *builder, text string) string { return text }), nil
	}
	return each(regexSlowness, func(b *builder, text string) string {
		end := -1
		for match := range re.Matches(b.Context, text, highest) {
			b.write(text[max(end, 0):match[0]])
			for _, part := range rewrite {
				if b.write(part.literal); part.group >= 0 && match[2*part.group] >= 0 {
					b.write(text[match[2*part.group]:match[2*part.group+1]])
				}
			}
			if end = match[1]; !s.global {
				break
			}
		}
		if end < 0 {
			return text
		}
		b.write(text[end:])
		return b.finish()
	}), nil
}

// rewritePart is some text of a rewrite, and the group that follows it or -1.
type rewritePart struct {
	literal string
	group   int
}

// parseRewrite reads up to the first escape that RE2 doesn't know.
func parseRewrite(rewrite string) (parts []rewritePart, highestGroup int, intact bool) {
	for {
		literal, rest, escaped := strings.Cut(rewrite, `\`)
		switch {
		case strings.HasPrefix(rest, `\`):
			parts = append(parts, rewritePart{literal + `\`, -1})
		case rest != "" && rest[0]-'0' <= 9:
			group := int(rest[0] - '0')
			parts, highestGroup = append(parts, rewritePart{literal, group}), max(highestGroup, group)
		default:
			return append(parts, rewritePart{literal, -1}), highestGroup, !escaped
		}
		rewrite = rest[1:]
	}
}
