// Package actors runs compiled programs as trees of supervised actors:
//
//	task
//	├─ peer                       each link to another task
//	├─ device ─ resources         each device, and each client's variables there
//	├─ exchange ─ key, proxy      each step of a TensorFlow eager client
//	└─ context                    each client
//	   ├─ handle                  each tensor that another task can name
//	   ├─ stream                  each device's eager operations, in order
//	   ├─ dispatcher              on the client's own task, hands those out
//	   ├─ buffers ─ key           what a member of a collective lends
//	   └─ program                 each compiled request
//	      └─ step                 runs one step at a time, and supervises it
//	         ├─ partition ─ key   each local subgraph, and each key that it receives on
//	         └─ proxy             the caller, and each task that the step exchanges tensors with
//
// It opens no socket and reads no clock: a [network.Network] and a scheduler do
// that for it. Most programs use it through package troupe and package cluster.
//
// A [Task] is the root. A [Session] is a client of a cluster, which runs a [Program]
// or, through package eager, single ops. A [Visitor] is a TensorFlow eager context,
// and a [Probe] is how package chaos looks in.
package actors
