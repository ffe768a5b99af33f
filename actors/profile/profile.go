// Package profile holds what a model's steps did on every task, and writes it as a trace.
package profile

import "time"

// Profile is a record of steps. Its times are since it began, by the client's clock.
type Profile struct {
	// Kernels and Transfers are in order of their starts. Each task keeps only its latest.
	Kernels   []Kernel
	Transfers []Transfer
	// Dropped is how many earlier events the tasks had no room for.
	Dropped int
	// Ops has the total of each op, dropped calls included, with the costliest first.
	Ops []Cost
}

// Kernel is one call of a node's kernel.
type Kernel struct {
	Task, Device    string
	Node, Op        string
	Start, Duration time.Duration
}

// Transfer is the way of some tensors from one task to another, with their time in queues.
type Transfer struct {
	From, To        string // tasks
	Key             string // or "feeds" or "fetches"
	Step            string // its ID
	Bytes           int64  // without the contents of strings and variants
	Start, Duration time.Duration
}

// Cost is the time in all the calls of one op. Calls that overlap each count in full.
type Cost struct {
	Op    string
	Calls int64
	Total time.Duration
}
