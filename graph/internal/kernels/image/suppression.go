package image

import (
	"container/heap"
	"math"

	"github.com/tensortroupe/troupe/graph/op"
)

// box is two opposite corners, as y, x, y, x.
type box [4]float32

func (b box) ordered() box {
	return box{min(b[0], b[2]), min(b[1], b[3]), max(b[0], b[2]), max(b[1], b[3])}
}
func (b box) area() float32 { return (b[2] - b[0]) * (b[3] - b[1]) }

// overlap returns the intersection over the union of ordered boxes.
func overlap(a, b box) float32 {
	if a.area() <= 0 || b.area() <= 0 {
		return 0
	}
	shared := max(min(a[2], b[2])-max(a[0], b[0]), 0) * max(min(a[3], b[3])-max(a[1], b[1]), 0)
	return shared / (a.area() + b.area() - shared)
}

type candidate struct {
	box
	score        float32
	index, class int
	compared     int // with how many of the chosen
}

// candidates is a heap with the best score on top, and the first of any that tie.
type candidates []candidate

func (q candidates) Len() int      { return len(q) }
func (q candidates) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q candidates) Less(i, j int) bool {
	return q[i].score > q[j].score || q[i].score == q[j].score && q[i].index < q[j].index
}
func (q *candidates) Push(x any) { *q = append(*q, x.(candidate)) }

// Pop returns nothing, to save an allocation: read the top beforehand.
func (q *candidates) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}

// suppression chooses boxes greedily by score. Overlapping a chosen box too much rules a box
// out or, if sigma is positive, lowers its score as in Bodla and others' Soft-NMS.
type suppression struct {
	limit                       int
	maxOverlap, minScore, sigma float32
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
			queue = append(queue, candidate{box: box(boxes[i*boxStride:]).ordered(), score: scores[i*scoreStride], index: i})
		}
	}
	for heap.Init(&queue); len(queue) > 0 && len(chosen) < s.limit; {
		c.Poll()
		best := &queue[0]
		switch score, alive := s.rescore(best, chosen); {
		case !alive:
			heap.Pop(&queue)
		case score == best.score:
			chosen = append(chosen, *best)
			heap.Pop(&queue)
		default:
			best.score, best.compared = score, len(chosen)
			heap.Fix(&queue, 0)
		}
	}
	return chosen
}

// rescore compares a box with those chosen since it was last on top, the latest first.
func (s suppression) rescore(next *candidate, chosen []candidate) (score float32, alive bool) {
	score = next.score
	for i := len(chosen) - 1; i >= next.compared && score > s.minScore; i-- {
		shared := overlap(next.box, chosen[i].box)
		if s.sigma > 0 {
			score *= float32(math.Exp(float64(-0.5 / s.sigma * shared * shared)))
		} else if shared > s.maxOverlap {
			return 0, false
		}
	}
	return score, score > s.minScore
}
