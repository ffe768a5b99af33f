// Package browsertest opens pages in headless Chromium, for tests.
package browsertest

import (
	"context"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// timeout bounds a test's whole use of the browser, which can be slow to start on a busy machine.
const timeout = 2 * time.Minute

// Open returns a context for chromedp in which the page has loaded. The browser ends with
// the test, and can reach no host but this one. Without Chromium the test is skipped.
func Open(t *testing.T, url string) context.Context {
	t.Helper()
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skipf("this test needs Chromium: %v", err)
	}
	// The defaults turn the sandbox off only for root, for whom it can't start.
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.WindowSize(1200, 800),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	})
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	expect.OK(t, chromedp.Do(ctx, chromedp.Navigate(url)))
	return ctx
}
