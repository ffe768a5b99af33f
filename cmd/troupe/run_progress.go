package main

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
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
