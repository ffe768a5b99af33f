package cluster_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestParseConfigReadsTFConfig(t *testing.T) {
	for text, want := range map[string]cluster.Config{
		`{"cluster": {"ps": ["a:1"], "worker": ["b:1", "[::1]:2"]}, "task": {"type": "worker", "index": 1}, "environment": "cloud"}`: {
			Spec: cluster.Spec{"ps": {"a:1"}, "worker": {"b:1", "[::1]:2"}}, Job: "worker", Task: 1,
		},
		`{"cluster": {"w": ["a:1"]}, "task": {"type": " w ", "index": "12"}}`: {Spec: cluster.Spec{"w": {"a:1"}}, Job: "w", Task: 12},
		`{"cluster": {"worker": {"3": "b:1", "1": "a:1"}}}`:                   {Spec: cluster.Spec{"worker": {"", "a:1", "", "b:1"}}},
		"\ufeff{\r\n\"cluster\": {\"worker\": [\" a:1 \"]}\r\n}\r\n":          {Spec: cluster.Spec{"worker": {"a:1"}}},
	} {
		got, err := cluster.ParseConfig([]byte(text))
		expect.OK(t, err)
		expect.Equal(t, text, got, want)
	}
}

func TestParseConfigNamesTheMistake(t *testing.T) {
	for text, want := range map[string]string{
		``:                                       "empty",
		"{\n'cluster': {}}":                      "line 2",
		`{"worker": ["a:1"]}`:                    `it should look like {"cluster"`,
		`{"cluster": ["a:1"]}`:                   `"cluster" must be an object`,
		`{"cluster": {"worker": "a:1"}}`:         `job "worker" must be a list`,
		`{"cluster": {"worker": {"-1": "a:1"}}}`: `job "worker" must be a list`,
		`{"cluster": {"worker": {"99999999": "a:1"}}}`: `job "worker" must be a list`,
		`{"cluster": {"worker": ["a"]}}`:               `must be HOST:PORT, but is "a"`,
		`{"cluster": {"worker": ["a:65536"]}}`:         "must be HOST:PORT",
		`{"cluster": {"worker": ["grpc://a:1"]}}`:      "must be HOST:PORT",
		`{"cluster": {"ps": ["a:1"], "w": ["a:1"]}}`:   "the same address, a:1",
		`{"cluster": {"my-job": ["a:1"]}}`:             `"my-job" can't be the name of a job`,
		`{"cluster": {"troupe_client": ["a:1"]}}`:      "can't be the name of a job",
		`{"cluster": {"w": ["a:1"], "w": ["b:1"]}}`:    `key "w" is given twice`,
		`{"cluster": {"w": {"0": "a:1", "0": "b:1"}}}`: `key "0" is given twice`,
		`{"task": {"index": "first"}}`:                 `"task.index" must be a whole number, not "first"`,
		`{"task": {"index": 1.5}}`:                     `"task.index" must be a whole number`,
		`{"task": {"index": ""}}`:                      `"task.index" must be a whole number`,
	} {
		_, err := cluster.ParseConfig([]byte(text))
		expect.Error(t, err, codes.InvalidArgument, want)
	}
}

func TestANodeMustBeOneOfItsClustersTasks(t *testing.T) {
	spec := cluster.Spec{"worker": {"127.0.0.1:0", "", "localhost:0"}}
	_, err := cluster.Start(cluster.Config{Spec: spec, Job: "ps"})
	expect.Error(t, err, codes.InvalidArgument, `no job "ps"; it has "worker"`)
	for _, task := range []int{-1, 1, 3} {
		_, err = cluster.Start(cluster.Config{Spec: spec, Job: "worker", Task: task})
		expect.Error(t, err, codes.InvalidArgument, "has no task", `it has "0", "2"`)
	}
}

func TestAnEvaluatorMayBeOutsideItsCluster(t *testing.T) {
	configs := twoWorkers(t, nil)
	start(t, configs[0])
	spec := configs[0].Spec
	start(t, configs[1])
	for _, listen := range []string{"", "127.0.0.1:0"} {
		node := start(t, cluster.Config{Spec: spec, Job: "evaluator", Listen: listen})
		expect.Equal(t, "the name", node.Name().String(), "/job:evaluator/replica:0/task:0")
		expect.Equal(t, "whether the evaluator listens", node.Address() != nil, listen != "")
		_, err := newClient(t, node, builtIn, tensor.Int32, through("Neg", "/job:worker/task:1")).run(t, tensor.Scalar[int32](1))
		expect.OK(t, err)
	}
	expect.Equal(t, "the jobs in the caller's Spec", len(spec), 1)
	_, err := cluster.Start(cluster.Config{Spec: spec, Job: "evaluator", Task: -1})
	expect.Error(t, err, codes.InvalidArgument, "not -1")
}
