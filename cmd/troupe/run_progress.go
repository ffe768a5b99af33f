package main

import (
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/schollz/progressbar/v3"

	"github.com/tensortroupe/troupe"
)

const (
	// progressDelay is how long a plan runs before it counts as long.
	progressDelay = time.Second
	redrawPeriod  = 100 * time.Millisecond
)

// progressBar shows on a terminal how many of a long plan's runs are done.
type progressBar struct {
	terminal    io.Writer // nil if there is none
	done, total int
	due         time.Time // when to draw next

	mu      sync.Mutex               // A kernel that prints hides the bar.
	bar     *progressbar.ProgressBar // nil until it is first drawn
	isShown bool
}

func newProgressBar(w io.Writer, total int) *progressBar {
	return &progressBar{terminal: terminalBehind(w), total: total, due: time.Now().Add(progressDelay)}
}

func (m *progressBar) advance() {
	if m.done++; m.terminal == nil || m.done >= m.total || time.Now().Before(m.due) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.bar == nil {
		m.bar = progressbar.NewOptions(m.total, progressbar.OptionSetWriter(m.terminal), progressbar.OptionShowCount(), progressbar.OptionSetWidth(30))
	}
	_ = m.bar.Set(m.done) // It is only a courtesy.
	m.due, m.isShown = time.Now().Add(redrawPeriod), true
}

// hide clears the line, for something else to be printed.
func (m *progressBar) hide() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isShown {
		_ = m.bar.Clear()
		m.isShown = false
	}
}

// showPrints writes what the graph prints in this process. It drops the rest of the log, since run reports failures itself.
func showPrints(out io.Writer, progress *progressBar) troupe.Option {
	return troupe.WithLogger(zerolog.New(printFilter{out, progress}).Level(zerolog.InfoLevel))
}

type printFilter struct {
	out      io.Writer
	progress *progressBar
}

func (p printFilter) Write(line []byte) (int, error) {
	var event struct{ Stream, Message string }
	err := json.Unmarshal(line, &event)
	if event.Stream != "" {
		p.progress.hide()
		_, err = fmt.Fprintln(p.out, event.Message)
	}
	return len(line), err
}
