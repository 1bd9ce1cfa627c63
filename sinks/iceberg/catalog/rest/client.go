package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/sinks"
)

const (
	largestReply = 1 << 30
	// statusTokenExpired is the protocol's own.
	statusTokenExpired = 419
)

// client sends the protocol's requests.
type client struct {
	Options
	http *http.Client
	auth authorizer
}

func newClient(options Options) *client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = storage.Overlap
	c := &client{Options: options, http: &http.Client{
		Transport: transport, Timeout: 5 * time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // headers may hold secrets
	}}
	c.auth = authorizer{Options: &c.Options, http: c.http}
	return c
}

// refusal is an answer that is not a success.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string {
	return fmt.Sprintf("the catalog answered %d %s: %.500s", r.status, http.StatusText(r.status), r.message)
}

func statusOf(err error) int {
	answer, _ := errors.AsType[refusal](err)
	return answer.status
}

func unsupported(err error) bool {
	return slices.Contains([]int{http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusNotImplemented}, statusOf(err))
}

func unauthenticated(err error) bool {
	return statusOf(err) == http.StatusUnauthorized || statusOf(err) == statusTokenExpired
}

var errTableToken = errors.New("the catalog refused the token that it gave for the table")

// call sends a GET, or with a body a POST, and reads any JSON in the answer into reply.
// A table's token, if there is one, replaces the caller's own.
func (c *client) call(ctx context.Context, tableToken, address string, body, reply any) (err error) {
	method, data := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	token := c.auth.current()
	answer, err := c.send(ctx, tableToken, method, address, data)
	if unauthenticated(err) && tableToken != "" {
		return fmt.Errorf("%w: %w", errTableToken, err)
	} else if unauthenticated(err) && c.auth.forget(token) {
		answer, err = c.send(ctx, "", method, address, data)
	}
	switch status := statusOf(err); {
	case unauthenticated(err):
		return problem.New("%v", err).Fix("check --catalog-token, --catalog-credential or --catalog-sigv4")
	case status == http.StatusForbidden:
		return problem.New("%v", err).Fix("let this identity create namespaces and tables, and read and write them")
	case status == http.StatusConflict:
		return fmt.Errorf("%w: %w", sinks.ErrConflict, err)
	case status != 0 && problem.IsTransientStatus(status):
		return problem.Transient(err)
	case err != nil || reply == nil:
		return err
	}
	if err := json.Unmarshal(answer, reply); err != nil {
		return problem.New("the answer from %s is not an Iceberg REST catalog's: %v", address, err).Fix("check --catalog")
	}
	return nil
}

func (c *client) send(ctx context.Context, tableToken, method, address string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "tailrace")
	request.Header.Set("X-Iceberg-Access-Delegation", "vended-credentials")
	for name, value := range c.Headers {
		request.Header.Set(name, value)
	}
	if tableToken != "" {
		request.Header.Set("Authorization", "Bearer "+tableToken)
	} else if err := c.auth.authorize(request, body); err != nil {
		return nil, err
	}
	var answer []byte
	err = failpoint.Step(stepVerbs[method], "catalog", func() (err error) {
		answer, err = c.exchange(request)
		return err
	})
	return answer, err
}

var stepVerbs = map[string]string{http.MethodGet: "read", http.MethodPost: "commit"}

func (c *client) exchange(request *http.Request) ([]byte, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return nil, unreachable(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, largestReply))
	if err != nil {
		return nil, unreachable(err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		var described struct{ Error struct{ Message string } }
		_ = json.Unmarshal(answer, &described) // a proxy answers in its own way
		message := cmp.Or(described.Error.Message, strings.TrimSpace(string(answer)))
		return nil, refusal{response.StatusCode, problem.HideSecrets(message, c.auth.secretsOf(request)...)}
	}
	return answer, nil
}

func unreachable(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return problem.Transient(problem.New("cannot reach the catalog: %v", err).Fix("check --catalog, and that it is running"))
}
