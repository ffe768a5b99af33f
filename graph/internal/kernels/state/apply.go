package state

import (
	"cmp"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	maxVariables = 4
	maxScalars   = 6
)

// formula updates a run of weights, and their slots, from their gradient.
type formula[T tensor.Element] func(run[T], settings)

// run is corresponding elements of an optimizer's variables and of the gradient.
type run[T tensor.Element] struct {
	variables [maxVariables][]T
	gradient  []T
}

// settings are an optimizer's scalar inputs in order, and then zeros, with its bool attribute.
type settings struct {
	scalars [maxScalars]float64
	option  bool
}

func wholeRun[T tensor.Element](variables []*op.Variable, gradient *tensor.Tensor) run[T] {
	all := run[T]{gradient: tensor.MustData[T](gradient)}
	for i, v := range variables {
		all.variables[i] = tensor.MustData[T](v.Value)
	}
	return all
}

// part returns n elements of the variables from at, with those of the gradient from from.
func (r run[T]) part(at, from, n int) run[T] {
	for i, v := range r.variables {
		if v != nil {
			r.variables[i] = v[at : at+n]
		}
	}
	r.gradient = r.gradient[from : from+n]
	return r
}

// limit is what a scalar input must be. The zero value allows any number.
type limit string

const (
	positive             limit = "positive"
	positiveUnlessOption limit = "positive, or zero with multiply_linear_by_lr"
	notNegative          limit = "zero or more"
	notPositive          limit = "zero or less"
)

func (l limit) allows(value float64, option bool) bool {
	switch l {
	case positive:
		return value > 0
	case positiveUnlessOption:
		return value > 0 || value == 0 && option
	case notNegative:
		return value >= 0
	case notPositive:
		return value <= 0
	}
	return true
}

// layout says where an optimizer's op has each of its inputs. The variables come first.
type layout struct {
	variables int
	gradient  int
	indices   int // 0 in a dense form
	scalars   []scalarInput
}

type scalarInput struct {
	name  string
	input int
	limit limit
}

func layoutOf(variables, operands []string, limits map[string]limit) *layout {
	l := &layout{variables: len(variables)}
	for i, name := range operands {
		switch input := len(variables) + i; name {
		case "grad", "delta":
			l.gradient = input
		case "indices":
			l.indices = input
		default:
			l.scalars = append(l.scalars, scalarInput{name, input, limits[name]})
		}
	}
	return l
}

func (l *layout) settings(inputs []*tensor.Tensor, option bool) (settings, error) {
	s := settings{option: option}
	for i, scalar := range l.scalars {
		t := inputs[scalar.input]
		if t.Rank() != 0 {
			return s, kernelutil.CheckRank(t, 0, scalar.name)
		}
		if s.scalars[i] = kernelutil.FloatAt(t, 0); !scalar.limit.allows(s.scalars[i], option) {
			return s, errs.Invalid("%s must be %s, but is %v", scalar.name, scalar.limit, t.At(0))
		}
	}
	return s, nil
}

// applying returns the factory of an optimizer's op, which locks whatever use_locking says.
func applying[T tensor.Element](o *optimizer, inputs *layout, formulaFor func(simd.Path, string, bool) formula[T]) kernelutil.Factory {
	optionName, _, _ := strings.Cut(o.option, ":")
	return func(n *op.Node) (op.Kernel, error) {
		path, err := simd.Chosen()
		if err != nil {
			return nil, err
		}
		option, dtype, cost := n.Bool(optionName), n.Type("T"), o.cost()
		f := formulaFor(path, o.name, option)
		return func(c *op.Context) (err error) {
			variables := make([]*op.Variable, inputs.variables, maxVariables)
			for i := range variables {
				if variables[i], err = variableIn(c, c.Inputs[i]); errs.Code(err) == codes.NotFound {
					return errs.New(codes.Internal, "the variable can't be updated: %w", err) // TensorFlow's code.
				} else if err != nil {
					return err
				}
			}
			forwardReference(c)
			return update(c, dtype, func() error {
				s, err := inputs.settings(c.Inputs, option)
				if err != nil {
					return err
				}
				weights, gradient := variables[0], c.Inputs[inputs.gradient]
				for _, v := range variables {
					if err := checkShape(v, weights.Value); err != nil {
						return err
					}
				}
				if inputs.indices != 0 {
					return applyToRows(c, f, s, variables, gradient, c.Inputs[inputs.indices])
				}
				if err := checkShape(weights, gradient); err != nil {
					return err
				}
				if all := wholeRun[T](variables, gradient); gradient.Size()*cost <= op.ChunkCost {
					f(all, s)
				} else {
					applyInParallel(c, f, all, s, cost)
				}
				return nil
			}, variables...)
		}, nil
	}
}

// applyInParallel stands apart so that only a large update pays for a closure.
func applyInParallel[T tensor.Element](c *op.Context, f formula[T], all run[T], s settings, cost int) {
	sweep(c, len(all.gradient), cost, func(first, end int) { f(all.part(first, first, end-first), s) })
}

// applyToRows works in order, so a row that is named twice is updated twice.
func applyToRows[T tensor.Element](c *op.Context, f formula[T], s settings, variables []*op.Variable, gradient, indices *tensor.Tensor) error {
	weights := variables[0]
	target, err := rowsAt(c, weights, indices)
	if err := cmp.Or(kernelutil.CheckRank(indices, 1, "indices"), err); err != nil {
		return err
	}
	if !gradient.Shape().Equal(target.shape) {
		return errs.Invalid("the gradient of these rows of variable %q must have shape %v, but has %v", weights.Name, target.shape, gradient.Shape())
	}
	return target.updateRuns(c, func() error {
		all := wholeRun[T](variables, gradient)
		for i, offset := range target.offsets {
			for at := 0; at < target.width; at += op.ChunkCost {
				target.poll()
				f(all.part(offset+at, i*target.width+at, min(target.width-at, op.ChunkCost)), s)
			}
		}
		return nil
	}, variables...)
}
