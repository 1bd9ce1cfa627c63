// Package awsconfig is AWS's usual chain of settings and credentials, for S3, Glue and signed requests.
package awsconfig

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// Credentials says where they are looked for.
const Credentials = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or the role of the pod or machine"

// Load reads the environment and the shared files. It contacts nobody.
var Load = sync.OnceValues(func() (aws.Config, error) {
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.ResponseHeaderTimeout, t.MaxIdleConnsPerHost = 2*time.Minute, 64
	})
	settings, err := config.LoadDefaultConfig(context.Background(), config.WithHTTPClient(client), config.WithLogger(logging.Nop{}))
	if err != nil {
		return settings, problem.New("AWS's settings cannot be read: %v", err).Fix("check AWS_PROFILE and ~/.aws/config")
	}
	if settings.Credentials != nil {
		settings.Credentials = marked{settings.Credentials}
	}
	return settings, nil
})

// marked makes a failure to get credentials recognisable.
type marked struct{ aws.CredentialsProvider }

var errCredentials = errors.New("found no AWS credentials (" + Credentials + ")")

func (m marked) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := m.CredentialsProvider.Retrieve(ctx)
	if err != nil {
		err = errors.Join(errCredentials, err)
	}
	return credentials, err
}

// Status returns the HTTP status of an error, or 0 if there was no answer.
func Status(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && response.HTTPStatusCode() >= http.StatusMultipleChoices {
		return response.HTTPStatusCode()
	}
	return 0
}
