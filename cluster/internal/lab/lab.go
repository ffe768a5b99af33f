// Package lab is the seam by which package chaos reaches inside a node.
package lab

import (
	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/internal/sched"
)

// Topic is that of the queries by which an experiment steers a node in another process.
const Topic = "faults"

// Hooks are what an experiment puts into one node.
type Hooks interface {
	actors.Probe
	// Scheduler returns the node's.
	Scheduler() sched.Scheduler
	// Intercept returns what stands between a link and its receiver.
	Intercept(network.Receiver) network.Receiver
	// Answerer returns what answers the queries of [Topic], or nil to refuse them.
	Answerer() actors.Answerer
}
