package text

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// layout is how a feature's values are arranged in its outputs.
type layout int

const (
	sparse layout = iota
	fixed         // dense, with the same shape in every record
	padded        // dense, with as many rows as the longest record has
	ragged
)

// feature is what a node's attributes say of one feature. Its key comes with each call.
type feature struct {
	layout    layout
	dtype     tensor.DType
	shape     tensor.PartialShape // of a dense feature in one record
	stride    int                 // the values in a fixed feature, or in a row of a padded one
	splitType tensor.DType        // of a ragged feature

	valuesOutput  int
	indexOutput   int // sparse indices or ragged splits
	shapeOutput   int // of a sparse feature
	fallbackInput int // of a dense feature
}

// featuresOf returns a node's sparse, dense and ragged features: the order in which their keys come.
func featuresOf(n *op.Node) ([]feature, error) {
	sparseTypes, denseTypes, denseShapes := n.Types("sparse_types"), n.Types("Tdense"), n.Shapes("dense_shapes")
	firstRagged, firstSplit, _ := n.OutputRange("ragged_values")
	_, endSplits, _ := n.OutputRange("ragged_row_splits")
	_, sparseCount, _ := n.OutputRange("sparse_indices")
	switch {
	case sparseCount != len(sparseTypes):
		return nil, errs.Invalid("there are %d sparse_types for %d sparse features", len(sparseTypes), sparseCount)
	case len(denseShapes) != len(denseTypes):
		return nil, errs.Invalid("there are %d dense_shapes for %d dense features", len(denseShapes), len(denseTypes))
	case endSplits-firstSplit != firstSplit-firstRagged:
		return nil, errs.Invalid("there are %d ragged_split_types for %d ragged features", endSplits-firstSplit, firstSplit-firstRagged)
	}
	var features []feature
	for i, dtype := range sparseTypes {
		features = append(features, feature{
			layout: sparse, dtype: dtype, indexOutput: i, valuesOutput: sparseCount + i, shapeOutput: 2*sparseCount + i,
		})
	}
	firstFallback, _, _ := n.InputRange("dense_defaults")
	for i, shape := range denseShapes {
		f := feature{layout: fixed, dtype: denseTypes[i], shape: shape, valuesOutput: 3*sparseCount + i, fallbackInput: firstFallback + i}
		row := tensor.Shape(shape.Dims)
		if len(row) > 0 && row[0] == tensor.Unknown {
			f.layout, row = padded, row[1:]
		}
		if !shape.HasRank || row.Check() != nil {
			return nil, errs.Invalid("dense_shapes[%d] must be a valid shape in which only the first size may be unknown, but is %v", i, shape)
		}
		f.stride = row.Size()
		features = append(features, f)
	}
	for i := range firstSplit - firstRagged {
		values, splits := firstRagged+i, firstSplit+i
		features = append(features, feature{
			layout: ragged, dtype: n.OutputTypes[values], splitType: n.OutputTypes[splits], valuesOutput: values, indexOutput: splits,
		})
	}
	return features, nil
}

// fallback returns a dense feature's default value or padding, and nil for any other.
func (f *feature) fallback(inputs []*tensor.Tensor) *tensor.Tensor {
	if f.layout == fixed || f.layout == padded {
		return inputs[f.fallbackInput]
	}
	return nil
}

func (f *feature) checkFallback(key string, inputs []*tensor.Tensor) error {
	switch t := f.fallback(inputs); {
	case f.layout == padded && t.Size() != 1:
		return errs.Invalid("feature %q varies in length, so its default must be one value to pad with, but has shape %v", key, t.Shape())
	case f.layout == fixed && t.Size() > 0 && !f.shape.Admits(t.Shape()):
		return errs.Invalid("feature %q has shape %v, but its default has shape %v", key, f.shape, t.Shape())
	}
	return nil
}

// infer fills in the shapes of the feature's outputs, given that of the records.
func (f *feature) infer(outputs []op.Fact, batch tensor.PartialShape) {
	switch f.layout {
	case fixed, padded:
		if batch.HasRank {
			outputs[f.valuesOutput].Shape = tensor.Ranked(slices.Concat(batch.Dims, f.shape.Dims)...)
		}
	case sparse:
		rank := tensor.Unknown
		if batch.HasRank {
			rank = len(batch.Dims) + 1
		}
		outputs[f.indexOutput].Shape = tensor.Ranked(tensor.Unknown, rank)
		outputs[f.valuesOutput].Shape = tensor.OfRank(1)
		outputs[f.shapeOutput].Shape = tensor.Ranked(rank)
	case ragged:
		outputs[f.valuesOutput].Shape = tensor.OfRank(1)
		outputs[f.indexOutput].Shape = tensor.OfRank(1)
		if records := batch.Dim(0); records != tensor.Unknown {
			outputs[f.indexOutput].Shape = tensor.Ranked(records + 1)
		}
	}
}
