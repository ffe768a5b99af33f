package watch_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster/watch"
)

// A service shows its runtime under a folder of its own.
func ExampleHandler() {
	rt, err := troupe.New(context.Background())
	if err != nil {
		panic(err)
	}
	defer rt.Close()
	mux := http.NewServeMux()
	mux.Handle("/troupe/", http.StripPrefix("/troupe", watch.Handler(rt)))

	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/troupe/healthz", nil))
	fmt.Println(answer.Code)
	// Output: 200
}
