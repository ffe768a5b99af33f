package watch

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
)

// metricsServer uses registries of its own, so that any number of tasks and their host can share a process.
func metricsServer() func(http.ResponseWriter, *http.Request, *status.Task) {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return func(out http.ResponseWriter, r *http.Request, task *status.Task) {
		own := prometheus.NewRegistry()
		own.MustRegister(snapshot{task})
		promhttp.HandlerFor(prometheus.Gatherers{process, own}, promhttp.HandlerOpts{}).ServeHTTP(out, r)
	}
}

// snapshot is a status as a [prometheus.Collector].
type snapshot struct{ *status.Task }

func (s snapshot) Describe(chan<- *prometheus.Desc) {}

func (s snapshot) Collect(out chan<- prometheus.Metric) {
	add := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("troupe_"+name, help, nil, labels), kind, value)
	}
	gauge := func(name, help string, value int64) { add(prometheus.GaugeValue, name, help, float64(value), nil) }

	add(prometheus.GaugeValue, "task_info", "Always 1.", 1, prometheus.Labels{"task": s.Name})
	gauge("draining", "1 if the task refuses new work, since it is about to close.", map[bool]int64{true: 1}[s.Draining])
	gauge("actors", "Actors of every kind.", int64(s.Counts.Actors))
	gauge("keys", "Rendezvous keys, in running and idle steps and in collectives.", int64(s.Counts.Keys))
	gauge("handles", "Eager tensors that other tasks can name.", int64(s.Counts.Handles))
	gauge("peers", "Links to other tasks and to clients.", int64(s.Counts.Peers))
	gauge("steps", "Steps in progress.", int64(s.Counts.Steps))
	gauge("heap_bytes", "The process's heap, which is what the limit is on.", s.Memory.HeapBytes)
	gauge("heap_limit_bytes", "The memory budget, which is a limit on the heap.", s.Memory.LimitBytes)
	add(prometheus.CounterValue, "steps_begun_total", "Steps that the task has had a part in.", float64(s.Counts.StepsBegun), nil)
	for code := codes.Unknown; code <= codes.Unauthenticated; code++ { // Zeros too, or a rate would miss the first of each.
		name := errs.CodeName(code)
		add(prometheus.CounterValue, "failures_total", "Failures of steps, eager ops, programs, links and devices.", float64(s.Counts.Failures[name]), prometheus.Labels{"code": name})
	}
}
