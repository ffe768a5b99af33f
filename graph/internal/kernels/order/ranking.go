package order

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// About how many nanoseconds it takes to sort an element, and for each of k, to halve those that may be among the best k.
const (
	sortCost      = 8
	selectionCost = 12
)

// ranking finds the best k of each row, best first. Of equal elements the earlier is the better, and NaN is worse than any number.
//
// It sees a row as a matrix, and takes the maximum of each column. The kth largest of those is a limit that
// the best k elements all reach, and few columns do. That leaves little to search, and less to sort.
type ranking[T kernelutil.Real] struct {
	k, width int
	columns  int               // 0 if the whole row is sorted
	largest  *vector.Reduction // nil if each element is a column
	least    T

	// Each thread has an equal part of these.
	threads int
	numbers []T
	words   []uint64
}

func newRanking[T kernelutil.Real](k, width int) ranking[T] {
	const worthSelecting, worthColumns, lanes = 3, 12, 16
	r, name := ranking[T]{k: k, width: width}, "Max"
	if r.least, _ = kernelutil.Extremes[T](); isFloat[T]() {
		name = "Largest"
	}
	if width/k >= worthSelecting && width > 3*lanes {
		r.columns = width
	}
	if width/k >= worthColumns && width >= 4*lanes {
		r.largest = vector.FindReduction(name, tensor.DTypeOf[T]())
	}
	if r.largest != nil {
		r.columns = (int(math.Sqrt(float64(width)*float64(k)))/lanes + 1) * lanes
	}
	return r
}

// maxCandidates counts fewer than k columns above the limit, k elements that tie with it, and k NaNs.
func (r *ranking[T]) maxCandidates() int {
	if r.columns == 0 {
		return r.width
	}
	return r.k * (r.width/r.columns + 3)
}

func (r ranking[T]) run(c *op.Context, values []T, places []int64, x []T) error {
	const apart = 64 // Threads don't share lines of the cache.
	chunk := max(op.ChunkCost/rowCost(r.k, r.width), 1)
	r.threads = min(c.Threads.Threads(), (len(x)/r.width+chunk-1)/chunk)
	r.numbers = kernelutil.TempSlice[T](c, r.threads*(4*r.columns+apart))
	r.words = kernelutil.TempSlice[uint64](c, r.threads*(2*r.maxCandidates()+r.columns+apart))
	if r.threads == 1 {
		r.rankRows(c, 0, values, places, x)
		return nil
	}
	return r.share(c, values, places, x, chunk)
}

func (r ranking[T]) share(c *op.Context, values []T, places []int64, x []T, chunk int) error {
	rows := len(x) / r.width
	return c.Each((rows+chunk-1)/chunk, func(worker, i int) {
		first, end := i*chunk, min((i+1)*chunk, rows)
		r.rankRows(c, worker, values[first*r.k:end*r.k], places[first*r.k:], x[first*r.width:])
	})
}

func (r *ranking[T]) rankRows(c *op.Context, worker int, values []T, places []int64, x []T) {
	numbers, words, most := r.numbers[worker*len(r.numbers)/r.threads:], r.words[worker*len(r.words)/r.threads:], r.maxCandidates()
	for ; len(values) > 0; values, places, x = values[r.k:], places[r.k:], x[r.width:] {
		row, entries := x[:r.width], words[:most]
		if r.columns == 0 {
			for i := range entries {
				entries[i] = uint64(i)
			}
		} else {
			maxima := r.maxima(c, numbers[:r.columns], row)
			entries = r.candidates(c, entries[:0], words[2*most:], row, maxima, r.limit(c, numbers[r.columns:][:3*r.columns], maxima))
		}
		entries = sortPlaces(c, entries, words[most:][:len(entries)], row)
		for first, end := range c.Chunks(r.k, 1) {
			setBest(values[first:end], places[first:end], entries[first:end], row)
		}
	}
}

func setBest[T kernelutil.Real](values []T, places []int64, entries []uint64, row []T) {
	for i, entry := range entries {
		values[i], places[i] = row[uint32(entry)], int64(uint32(entry))
	}
}

func (r *ranking[T]) maxima(c *op.Context, room, row []T) []T {
	if r.largest == nil {
		return row
	}
	totals, height := vector.Matrix(room, 0, 1, r.columns), len(row)/r.columns
	for first, end := range c.Chunks(height, r.columns/8) {
		r.largest.Columns(totals, vector.Matrix(row[first*r.columns:], r.columns, end-first, r.columns), end-first, r.columns, first > 0)
	}
	if rest := row[height*r.columns:]; len(rest) > 0 {
		r.largest.Columns(totals, vector.Matrix(rest, 0, 1, len(rest)), 1, len(rest), true)
	}
	return room
}

// limit returns the kth largest of some maxima, or else the type's least number. Room is three times as long as they are.
// This is Hoare's selection, with partitions that don't branch. Its random pivots don't show in the result.
func (r *ranking[T]) limit(c *op.Context, room, maxima []T) T {
	k := r.k
	if k <= fewBest {
		return leastOfBest(room[:k], maxima, r.least)
	}
	values, higher, lower := room[:len(maxima)], room[len(maxima):2*len(maxima)], room[2*len(maxima):]
	count, _ := partition(values, lower, maxima, r.least) // It drops NaN too.
	if values = values[:count]; count < k {
		return r.least
	}
	for {
		c.Poll()
		pivot := values[rand.IntN(len(values))] //nolint:gosec // Nothing depends on its being unguessable.
		switch above, below := partition(higher, lower, values, pivot); {
		case k <= above:
			values, higher = higher[:above], values
		case k <= len(values)-below:
			return pivot
		default:
			k, values, lower = k-(len(values)-below), lower[:below], values
		}
	}
}

// fewBest is the largest k for which a sorted list of the best so far is faster than partitions.
const fewBest = 3

func leastOfBest[T kernelutil.Real](best, values []T, least T) T {
	kernelutil.SetAll(best, least)
	for _, value := range values {
		if value > best[0] {
			i := 0
			for ; i+1 < len(best) && value > best[i+1]; i++ {
				best[i] = best[i+1]
			}
			best[i] = value
		}
	}
	return best[0]
}

// partition copies the values that are above a pivot to one slice, and those below it to another.
//
//go:noinline
func partition[T kernelutil.Real](higher, lower, values []T, pivot T) (above, below int) {
	for _, value := range values {
		higher[above], lower[below] = value, value
		above += oneIf(value > pivot)
		below += oneIf(value < pivot)
	}
	return above, below
}

// candidates appends, in order, the places of some elements of a row among which are the best k.
func (r *ranking[T]) candidates(c *op.Context, found, columns []uint64, row, maxima []T, limit T) []uint64 {
	count := 0
	for column, maximum := range maxima {
		columns[count] = uint64(column)
		count += 1 - oneIf(maximum < limit)
	}
	columns = columns[:count]
	ties, nans := r.k, r.k
	for start := uint64(0); start < uint64(len(row)); start += uint64(len(maxima)) {
		if c.Poll(); ties == 0 && len(columns) >= r.k { // In a row of many equals, few columns still matter.
			columns = slices.DeleteFunc(columns, func(column uint64) bool { return maxima[column] == limit })
		}
		for _, column := range columns {
			switch place := start + column; {
			case place >= uint64(len(row)) || row[place] < limit:
			case row[place] > limit:
				found = append(found, place)
			case row[place] == limit && ties > 0:
				found, ties = append(found, place), ties-1
			case row[place] != limit && nans > 0:
				found, nans = append(found, place), nans-1
			}
		}
	}
	return found
}
