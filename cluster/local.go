package cluster

import (
	"maps"
	"net"
	"slices"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/messages/errs"
)

// maxLocalTasks keeps a typing mistake from using up the process's sockets.
const maxLocalTasks = 256

// Local is a whole cluster inside this process, on loopback.
type Local struct {
	Spec  Spec
	Nodes []*Node // in order of job name, and then of task
}

// StartLocal starts the given number of tasks for each job, on free ports. Each
// node has the template's settings, apart from its place in the cluster, and they share one set of threads.
func StartLocal(jobs map[string]int, template Config) (*Local, error) {
	local := &Local{Spec: Spec{}}
	if template.System == nil {
		template.System = actors.NewSystem(template.Log)
	}
	configs, err := local.reserve(jobs, template)
	for _, config := range configs {
		if err != nil {
			config.Listener.Close()
			continue
		}
		if len(local.Nodes) > 0 {
			config.sibling = local.Nodes[0].task
		}
		var node *Node
		if node, err = Start(config); err == nil {
			local.Nodes = append(local.Nodes, node)
		}
	}
	if err != nil {
		local.Close()
		return nil, err
	}
	return local, nil
}

// reserve fills in the Spec. It returns a Config for each listener that it opened, even with an error.
func (l *Local) reserve(jobs map[string]int, config Config) (configs []Config, err error) {
	config.Spec = l.Spec
	for _, config.Job = range slices.Sorted(maps.Keys(jobs)) {
		count := jobs[config.Job]
		if count < 1 || count > maxLocalTasks-len(configs) {
			return configs, errs.Invalid("job %q can't have %d tasks: it needs at least 1, and one process runs at most %d", config.Job, count, maxLocalTasks)
		}
		for config.Task = range count {
			if config.Listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
				return configs, err
			}
			l.Spec[config.Job], configs = append(l.Spec[config.Job], config.Listener.Addr().String()), append(configs, config)
		}
	}
	return configs, l.Spec.check()
}

// Close closes every node.
func (l *Local) Close() error {
	for _, node := range l.Nodes {
		node.Close()
	}
	return nil
}
