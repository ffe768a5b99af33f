// Package queue is a first-in, first-out queue that reuses its memory.
package queue

// Queue is a ring that grows. The zero value is empty.
type Queue[T any] struct {
	ring        []T // its length is zero or a power of two
	head, count int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.count }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) {
	if q.count == len(q.ring) {
		q.grow()
	}
	q.ring[(q.head+q.count)&(len(q.ring)-1)] = item
	q.count++
}

func (q *Queue[T]) grow() {
	larger := make([]T, max(2*len(q.ring), 2))
	copy(larger[copy(larger, q.ring[q.head:]):], q.ring[:q.head])
	q.ring, q.head = larger, 0
}

// Pop removes the item at the front, of which there must be one.
func (q *Queue[T]) Pop() T {
	var none T
	item := q.ring[q.head]
	q.ring[q.head] = none
	q.head = (q.head + 1) & (len(q.ring) - 1)
	q.count--
	return item
}
