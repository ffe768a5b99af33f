package linalg

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Attention is two batches of float32 products with a formula between them, such as a softmax. It takes
// a block of rows through all three at a time, so that the scores between the products are never stored whole.
type Attention struct {
	first, second *planner
	scoresAt      int // among the second product's inputs
	between       *formula.Epilogue
	path          simd.Path
}

// NewAttention takes two nodes that are each an Einsum or a BatchMatMulV2.
func NewAttention(first *op.Node, between formula.Body, second *op.Node, scoresAt int) (*Attention, error) {
	a := &Attention{scoresAt: scoresAt, between: formula.NewEpilogue(between)}
	var failures [3]error
	a.first, failures[0] = newPlanner(first)
	a.second, failures[1] = newPlanner(second)
	a.path, failures[2] = simd.Chosen()
	return a, cmp.Or(failures[:]...)
}

// Run takes the first product's inputs from c, and the formula's others, and the second product's. It reports
// false, and sets no output, if their shapes are wrong or don't allow it. The ops must then run one by one.
func (a *Attention) Run(c *op.Context, others []*tensor.Tensor, values *tensor.Tensor) (isDone bool, err error) {
	scores, err := a.first.plan(c.Inputs)
	if err != nil || scores.zero || !scores.pair.liesInOrder(&scores.pair.c, scores.pair.n) {
		return false, nil // The product reports it when it runs by itself.
	}
	call := a.between.ByRows(c, scores.shape, scores.pair.n, others)
	if call == nil {
		return false, nil
	}
	defer call.End()
	shapes := [2][]int{values.Shape(), values.Shape()}
	shapes[a.scoresAt] = call.Shape()
	mixed, err := a.second.planFor(shapes[:]...)
	if err != nil || mixed.zero || !a.canFollow(&scores.pair, &mixed.pair) {
		return false, nil // Likewise.
	}
	return true, a.attend(c, &scores.pair, call, &mixed.pair, values, op.Output[float32](c, 0, mixed.shape))
}

// liesInOrder reports whether a factor's matrices, of so many columns, follow each other with no gap.
func (p *contraction) liesInOrder(f *factor, cols int) bool {
	stride, isEven := strideOf(p.batch, f.input)
	return f.pack == nil && !f.transposed && f.stride == cols && isEven && (len(p.batch) == 0 || stride == p.m*cols)
}

func (a *Attention) canFollow(p, q *contraction) bool {
	return q.a.input == a.scoresAt && q.liesInOrder(&q.a, q.k) && q.m == p.m && q.k == p.n && count(q.batch) == count(p.batch) && q.c.pack == nil
}

func (a *Attention) attend(c *op.Context, p *contraction, between *formula.Call, q *contraction, values *tensor.Tensor, out []float32) error {
	// A block of scores stays in the L2 cache, but has enough rows to pay for packing the keys, and to be multiplied as all would be.
	const blockSize, minRows = 64 << 10, 48
	products := count(p.batch)
	queries, queriesErr := matrices[float32](c, &p.a, c.Inputs[p.a.input], products*p.m*p.k)
	keys, keysErr := matrices[float32](c, &p.b, c.Inputs[p.b.input], products*p.k*p.n)
	mixed, valuesErr := matrices[float32](c, &q.b, values, products*q.k*q.n)
	if err := cmp.Or(queriesErr, keysErr, valuesErr); err != nil {
		return err
	}
	blocks := max(p.m/max(blockSize/p.n, minRows), 1)
	if threads := c.Threads.Threads(); products*blocks < 4*threads { // The bits don't depend on this.
		blocks = max(min(threads*blocks, p.m/minRows), 1)
	}
	size, tasks := (p.m+blocks-1)/blocks*p.n, products*blocks
	scratch, failures := kernelutil.TempSlice[float32](c, c.Threads.Threads()*size), make([]error, c.Threads.Threads())
	share := max(op.ChunkCost/4/(size+gemm.Cost(tensor.Float32, float64(size*(p.k+q.n)))), 1)
	aborted := c.Each((tasks+share-1)/share, func(worker, part int) {
		scores := scratch[worker*size:][:size]
		for task := part * share; task < min((part+1)*share, tasks) && failures[worker] == nil; task++ {
			i, row := task/blocks, task%blocks*p.m/blocks
			rows := (task%blocks+1)*p.m/blocks - row
			failures[worker] = gemm.MultiplyAlone(c, a.path, gemm.Product[float32]{
				M: rows, N: p.n, K: p.k, A: rowsFrom(queries, p.start(&p.a, i, p.m*p.k), row), B: rowsFrom(keys, p.start(&p.b, i, p.k*p.n), 0), C: scores, CStride: p.n,
			})
			between.Finish(scores, gemm.Block{Row: i*p.m + row, Rows: rows, Cols: p.n})
			failures[worker] = cmp.Or(failures[worker], gemm.MultiplyAlone(c, a.path, gemm.Product[float32]{
				M: rows, N: q.n, K: q.k, A: gemm.Matrix[float32]{Data: scores, Stride: p.n}, B: rowsFrom(mixed, q.start(&q.b, i, q.k*q.n), 0),
				C: out[q.start(&q.c, i, 0)+row*q.c.stride:], CStride: q.c.stride,
			}))
		}
	})
	return cmp.Or(aborted, cmp.Or(failures...))
}

// rowsFrom returns the rows of the matrix that begins at an offset, from one of them on.
func rowsFrom(m gemm.Matrix[float32], offset, row int) gemm.Matrix[float32] {
	if !m.Transposed {
		row *= m.Stride
	}
	m.Data = m.Data[offset+row:]
	return m
}
