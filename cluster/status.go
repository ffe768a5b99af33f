package cluster

import (
	"context"
	"encoding/json"
	"runtime/metrics"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
)

// statusTopic is that of the query whose answer is a [status.Task], as JSON.
const statusTopic = "status"

// Status says what the node is doing.
func (n *Node) Status(ctx context.Context) (*status.Task, error) {
	s, err := n.task.Status(ctx)
	if err != nil {
		return nil, err
	}
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	heap, mapped, released := samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64()
	s.Memory = status.Memory{HeapBytes: int64(heap), SystemBytes: int64(mapped - released), LimitBytes: n.memory.Limit()}
	return s, nil
}

func (n *Node) answerStatus(ctx context.Context, _ []byte) ([]byte, error) {
	s, err := n.Status(ctx)
	if err != nil {
		return nil, err
	}
	return json.Marshal(s)
}

// ClusterStatus asks tasks for their status, all at once. By default they are those of the node's
// cluster, or the node itself if it stands alone. It waits for each until ctx ends, or its link times out.
func (n *Node) ClusterStatus(ctx context.Context, tasks ...actors.Member) status.Cluster {
	if len(tasks) == 0 {
		tasks = n.members
	}
	if len(tasks) == 0 {
		tasks = []actors.Member{{Task: n.name}}
	}
	members := make([]status.Member, len(tasks))
	var asking sync.WaitGroup
	for i, task := range tasks {
		asking.Go(func() {
			s, err := n.statusOf(ctx, task)
			if members[i] = (status.Member{Name: task.Task.String(), Address: task.Address, Status: s}); err != nil {
				members[i].Error = new(status.ErrorOf(err))
			}
		})
	}
	asking.Wait()
	return status.Cluster{Tasks: members}
}

func (n *Node) statusOf(ctx context.Context, task actors.Member) (*status.Task, error) {
	text, err := n.task.Ask(ctx, task, statusTopic, nil)
	if err != nil {
		return nil, err
	}
	s := new(status.Task)
	if err := json.Unmarshal(text, s); err != nil {
		return nil, errs.New(codes.Internal, "task %v sent a status that can't be read: %w", task.Task, err)
	}
	return s, nil
}
