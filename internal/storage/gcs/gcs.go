// Package gcs is Google Cloud Storage, by its JSON API. The other Go client would add gRPC's start-up to every command.
package gcs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	gcs "google.golang.org/api/storage/v1"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

const credentials = "GOOGLE_APPLICATION_CREDENTIALS, gcloud auth application-default login, or the service account of the pod or machine"

type bucket struct {
	name    string
	objects *gcs.ObjectsService
}

// New returns a bucket. What a catalog has vended, under Iceberg's names, goes before Google's default credentials.
func New(name string, vended map[string]string) (storage.FileSystem, error) {
	options := []option.ClientOption{option.WithScopes(gcs.DevstorageReadWriteScope), option.WithTelemetryDisabled()}
	if host := os.Getenv("STORAGE_EMULATOR_HOST"); host != "" {
		if !strings.Contains(host, "://") {
			host = "http://" + host
		}
		options = append(options, option.WithEndpoint(host+"/storage/v1/"), option.WithoutAuthentication())
	} else if token := vended["gcs.oauth2.token"]; token != "" {
		options = append(options, option.WithTokenSource(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})))
	}
	service, err := gcs.NewService(context.Background(), options...)
	if err != nil {
		return nil, problem.New("%v", err).Fix("give credentials: %s", credentials)
	}
	return storage.Objects{Bucket: bucket{name, service.Objects}, Credentials: credentials}, nil
}

// retry does for the other calls what the client does only for the parts of an upload.
func (b bucket) retry(ctx context.Context, send func() error) error {
	for wait := 100 * time.Millisecond; ; wait *= 3 {
		if err := send(); err == nil || !problem.IsTransientStatus(b.Status(err)) || wait > 3*time.Second || ctx.Err() != nil {
			return err
		}
		time.Sleep(wait)
	}
}

func (b bucket) insert(ctx context.Context, key string, data io.Reader, chunk int) *gcs.ObjectsInsertCall {
	return b.objects.Insert(b.name, &gcs.Object{Name: key}).Media(data, googleapi.ChunkSize(chunk), googleapi.ContentType("application/octet-stream")).Context(ctx)
}

func (b bucket) Put(ctx context.Context, key string, data []byte, onlyNew bool) error {
	return b.retry(ctx, func() error {
		call := b.insert(ctx, key, bytes.NewReader(data), 0)
		if onlyNew {
			call.IfGenerationMatch(0)
		}
		_, err := call.Do()
		return err
	})
}

func (b bucket) Upload(ctx context.Context, key string, data io.Reader) error {
	_, err := b.insert(ctx, key, data, 8<<20).Do()
	return err
}

func (b bucket) Get(ctx context.Context, key string, offset, length int64) (body io.ReadCloser, contentRange string, err error) {
	err = b.retry(ctx, func() error {
		call := b.objects.Get(b.name, key).Context(ctx)
		call.Header().Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
		response, err := call.Download() //nolint:bodyclose // the caller does
		if err == nil {
			body, contentRange = response.Body, response.Header.Get("Content-Range")
		}
		return err
	})
	return body, contentRange, err
}

func (b bucket) List(ctx context.Context, prefix string) (keys []string, err error) {
	err = b.retry(ctx, func() error {
		keys = nil
		return b.objects.List(b.name).Prefix(prefix).Delimiter("/").Fields("items/name", "prefixes", "nextPageToken").Pages(ctx, func(page *gcs.Objects) error {
			for _, object := range page.Items {
				keys = append(keys, object.Name)
			}
			keys = append(keys, page.Prefixes...)
			return nil
		})
	})
	return keys, err
}

// Copy stays within one bucket and storage class, which the service does in one step at any size.
func (b bucket) Copy(ctx context.Context, from, to string) error {
	return b.retry(ctx, func() error {
		_, err := b.objects.Copy(b.name, from, b.name, to, &gcs.Object{}).Context(ctx).Do()
		return err
	})
}

func (b bucket) Delete(ctx context.Context, key string) error {
	return b.retry(ctx, func() error { return b.objects.Delete(b.name, key).Context(ctx).Do() })
}

func (bucket) Status(err error) int {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return answer.Code
	}
	return 0
}
