package image

import (
	"math"

	"github.com/tensortroupe/troupe/graph/op"
)

// box is two opposite corners, as y, x, y, x.
type box [4]float32

// ordered puts the lesser corner first. As in TensorFlow, a NaN in the second corner yields to the first.
func (b box) ordered() box {
	o := box{b[0], b[1], b[0], b[1]}
	for i := range 2 {
		if b[i+2] < b[i] {
			o[i] = b[i+2]
		} else if b[i+2] > b[i] {
			o[i+2] = b[i+2]
		}
	}
	return o
}

const groupSize = 64

// boxGroup is some ordered boxes, laid out for vectors.
type boxGroup struct{ top, left, bottom, right [groupSize]float32 }

// overlapArgs are those of the routine that gives the intersection over the union of a box and each of the first of a group.
type overlapArgs struct {
	box      box
	bound    float32
	others   *boxGroup
	count    int
	isOver   int // becomes nonzero if an overlap is above the bound, or is NaN
	overlaps [groupSize]float32
}

type candidate struct {
	score        float32
	index, class int32
	compared     int32 // with how many of the chosen
}

func (a *candidate) precedes(b *candidate) bool {
	return a.score > b.score || a.score == b.score && a.index < b.index
}

// candidates is a heap with the best score on top, and the first of any that tie.
// Package container/heap would take most of the op's time.
type candidates []candidate

// sink moves a candidate down to its place.
func (q candidates) sink(i int) {
	for child := 2*i + 1; child < len(q); i, child = child, 2*child+1 {
		if child+1 < len(q) && q[child+1].precedes(&q[child]) {
			child++
		}
		if !q[child].precedes(&q[i]) {
			return
		}
		q[i], q[child] = q[child], q[i]
	}
}

// suppression chooses boxes greedily by score. Overlapping a chosen box too much rules a box
// out or, if sigma is positive, lowers its score as in Bodla and others' Soft-NMS.
type suppression struct {
	limit                       int
	maxOverlap, minScore, sigma float32
	ignoresNaN                  bool // as an overlap. Otherwise it lowers a score to 0
}

// choose takes n boxes and their scores, each some stride apart.
func (s suppression) choose(c *op.Context, n int, boxes []float32, boxStride int, scores []float32, scoreStride int) []candidate {
	eligible := 0
	for i := range n {
		if c.Poll(); scores[i*scoreStride] > s.minScore {
			eligible++
		}
	}
	queue, chosen := candidates(op.Scratch[candidate](c, eligible)[:0]), op.Scratch[candidate](c, min(eligible, s.limit))[:0]
	for i := 0; len(queue) < eligible; i++ {
		if c.Poll(); scores[i*scoreStride] > s.minScore {
			queue = append(queue, candidate{score: scores[i*scoreStride], index: int32(i)})
		}
	}
	for i := len(queue)/2 - 1; i >= 0; i-- {
		c.Poll()
		queue.sink(i)
	}
	groups, args := op.Scratch[boxGroup](c, ceilDiv(cap(chosen), groupSize)), overlapArgs{bound: s.maxOverlap}
	if s.sigma > 0 {
		args.bound = 0
	}
	for ; len(queue) > 0 && len(chosen) < s.limit; queue.sink(0) {
		c.Poll()
		best := &queue[0]
		args.box = box(boxes[int(best.index)*boxStride:]).ordered()
		switch score := s.rescore(best, &args, groups, len(chosen)); {
		case score == best.score:
			g, i := &groups[len(chosen)/groupSize], len(chosen)%groupSize
			g.top[i], g.left[i], g.bottom[i], g.right[i] = args.box[0], args.box[1], args.box[2], args.box[3]
			chosen = append(chosen, *best)
		case score > s.minScore:
			best.score, best.compared = score, int32(len(chosen))
			continue
		}
		*best, queue = queue[len(queue)-1], queue[:len(queue)-1]
	}
	return chosen
}

// rescore compares a box with those chosen since it was last on top, the latest first. It returns -Inf to rule the box out.
func (s suppression) rescore(next *candidate, args *overlapArgs, groups []boxGroup, chosen int) float32 {
	score, compared := next.score, int(next.compared)
	for end := chosen; end > compared; end -= args.count {
		group := (end - 1) / groupSize
		args.others, args.count, args.isOver = &groups[group], end-group*groupSize, 0
		if runBoxes(path, overlapBoxes, args); args.isOver == 0 {
			continue
		}
		for i := args.count - 1; i >= max(compared-group*groupSize, 0) && score > s.minScore; i-- {
			switch shared := args.overlaps[i]; {
			case shared <= args.bound:
			case s.sigma > 0:
				score *= float32(math.Exp(float64(-0.5 / s.sigma * shared * shared)))
			case shared > args.bound:
				return float32(math.Inf(-1))
			case !s.ignoresNaN:
				score *= 0
			}
		}
	}
	return score
}
