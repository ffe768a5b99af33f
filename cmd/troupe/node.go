package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/cluster/tfgrpc"
	"github.com/tensortroupe/troupe/internal/peeruser"
)

func nodeCommand() *cobra.Command {
	var (
		allowFaults         bool
		file, level, memory string
		page                string
		given               cluster.Config
		drain               time.Duration
		links               linkFlags
		registry            etcdFlags
	)
	command := &cobra.Command{
		Use:     "node",
		Short:   "Serve as one task of a cluster, until SIGTERM or SIGINT",
		Long:    "Serve as one task of a cluster, until SIGTERM or SIGINT. What the flags don't say comes from TF_CONFIG.",
		Example: "  troupe node --cluster cluster.json --job worker --task 0",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := readNodeConfig(file)
			if registry.isSet() {
				config, err = registry.nodeConfig(given.Job, given.Task)
			}
			if err != nil {
				return err
			}
			if command.Flags().Changed("job") {
				config.Job = given.Job
			}
			if command.Flags().Changed("task") {
				config.Task = given.Task
			}
			if config.Job == "" {
				return errors.New("say which task this is, with --job and --task or in TF_CONFIG")
			}
			config.Devices, config.Threads, config.Files = given.Devices, given.Threads, given.Files
			config.Listen, config.Insecure = given.Listen, given.Insecure
			if config.TLS, config.Timeouts, err = links.read(); err != nil {
				return err
			}
			if config.Memory, err = parseMemory(memory); err != nil {
				return err
			}
			if config.Log, err = newLogger(command.ErrOrStderr(), level); err != nil {
				return err
			}
			if allowFaults {
				if err := chaos.Allow(&config); err != nil {
					return err
				}
			}
			config.Service = tfgrpc.Serve
			node, err := cluster.Start(config)
			if err != nil {
				return failure{err}
			}
			log := config.Log.With().Stringer("task", node.Name()).Logger()
			stopHTTP, err := serveHTTP(page, node, config, log)
			if err != nil {
				node.Close()
				return failure{err}
			}
			defer stopHTTP()
			if node.Address() == nil {
				log.Info().Msg("not listening, since the cluster has no address for this task; --listen gives it one")
			} else {
				log.Info().Stringer("address", node.Address()).Msg("listening")
			}
			if config.TLS == nil && !config.Insecure && node.Address() != nil && !peeruser.Available() {
				log.Warn().Msg("this system can't tell who connects, so every local user can use the node; TLS prevents that")
			}
			return cmp.Or(registry.serve(command.Context(), node, config), drainAndClose(node, drain, log))
		},
	}
	flags := command.Flags()
	flags.StringVar(&file, "cluster", "", "the cluster, as a `FILE` in TF_CONFIG's format")
	flags.StringVar(&given.Job, "job", "", "this task's `JOB`")
	flags.IntVar(&given.Task, "task", 0, "this task's `INDEX` in its job")
	flags.IntVar(&given.Devices, "devices", 1, "have `N` CPU devices")
	flags.IntVar(&given.Threads, "threads", 0, threadsUsage)
	flags.StringArrayVar(&given.Files, "files", nil, "let graphs read and write in this `DIR`")
	flags.StringVar(&memory, "memory", "", memoryUsage)
	flags.StringVar(&level, "log-level", "info", "log from this `LEVEL` up: debug, info, warn or error")
	flags.StringVar(&given.Listen, "listen", "", "listen on this `HOST:PORT` instead of the task's address")
	flags.StringVar(&page, "http", "", "serve a status page, metrics, health and pprof on this `HOST:PORT`")
	flags.BoolVar(&given.Insecure, "insecure", false, "serve anyone without TLS: other users, and addresses that are not loopback")
	flags.DurationVar(&drain, "drain", 5*time.Second, "how long running steps may go on after SIGTERM or SIGINT")
	flags.BoolVar(&allowFaults, "allow-faults", false, "let whoever can connect inject faults, with troupe chaos --cluster")
	links.addTo(command)
	registry.addToNode(command)
	command.MarkFlagsMutuallyExclusive("insecure", "tls-cert")
	return command
}

// drainAndClose closes the node once its steps have ended, or have had their time.
func drainAndClose(node *cluster.Node, drain time.Duration, log zerolog.Logger) error {
	ctx, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	log.Info().Stringer("for", drain).Msg("draining")
	if node.Drain(ctx) != nil {
		log.Warn().Msg("closing with steps still running")
	}
	return node.Close()
}

func parseMemory(text string) (int64, error) {
	bytes, err := humanize.ParseBytes(cmp.Or(text, "0"))
	if err != nil || bytes > math.MaxInt64 {
		return 0, fmt.Errorf("--memory must be a size such as 512MB or 4GiB, not %q", text)
	}
	return int64(bytes), nil
}

func readNodeConfig(file string) (cluster.Config, error) {
	if file != "" {
		return readCluster(file)
	}
	text := os.Getenv("TF_CONFIG")
	if text == "" {
		return cluster.Config{}, errors.New("give the cluster, with --cluster or in TF_CONFIG")
	}
	config, err := cluster.ParseConfig([]byte(text))
	if err != nil {
		return config, fmt.Errorf("TF_CONFIG: %w", err)
	}
	return config, nil
}

// newLogger writes for people on a terminal, and JSON elsewhere.
func newLogger(w io.Writer, levelName string) (zerolog.Logger, error) {
	level, err := zerolog.ParseLevel(levelName)
	if err != nil {
		return zerolog.Nop(), fmt.Errorf("--log-level can't be %q; the choices are debug, info, warn and error", levelName)
	}
	if terminalBehind(w) != nil {
		w = zerolog.ConsoleWriter{Out: w, NoColor: true, TimeFormat: time.TimeOnly, FieldsOrder: []string{"task", "step", "device", "node", "op", "code"}}
	}
	return zerolog.New(zerolog.SyncWriter(w)).Level(level).With().Timestamp().Logger(), nil
}
