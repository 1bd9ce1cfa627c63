package test

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// consumed is a record as kcat -J prints it.
type consumed struct {
	Partition    int
	Key, Payload *string
}

func (f *fixture) kcat(table string) (records []consumed) {
	f.t.Helper()
	bin, err := testlab.Tool("kcat")
	testlab.Require(f.t, err)
	output, err := testlab.Command(bin, "kcat", "-C", "-b", f.topics.brokers, "-t", f.topic(table), "-e", "-q", "-J", "-X", "isolation.level=read_committed").Output()
	if failure, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Output does not wrap it
		f.t.Log(string(failure.Stderr))
	}
	require.NoError(f.t, err)
	for line := range strings.Lines(string(output)) {
		var record consumed
		require.NoError(f.t, json.Unmarshal([]byte(line), &record))
		records = append(records, record)
	}
	return records
}

// envelopes returns each record as KEY OP BEFORE AFTER, and the last one's source block.
func envelopes(t *testing.T, records []consumed) (lines []string, source map[string]any) {
	t.Helper()
	for _, record := range records {
		key := "null"
		if record.Key != nil {
			key = *record.Key
		}
		if record.Payload == nil {
			lines = append(lines, key+" tombstone")
			continue
		}
		var envelope struct {
			Before, After json.RawMessage
			Source        map[string]any
			Op            string
			Time          int64 `json:"ts_ms"`
		}
		decoder := json.NewDecoder(strings.NewReader(*record.Payload))
		decoder.DisallowUnknownFields()
		require.NoError(t, decoder.Decode(&envelope))
		require.Greater(t, envelope.Time, int64(1.7e12))
		require.InDelta(t, envelope.Time, envelope.Source["ts_ms"], float64(patience.Milliseconds()))
		require.Equal(t, map[bool]string{true: "true", false: "false"}[envelope.Op == "r"], envelope.Source["snapshot"])
		lines, source = append(lines, strings.Join([]string{key, envelope.Op, string(envelope.Before), string(envelope.After)}, " ")), envelope.Source
	}
	return lines, source
}

func TestKcatReadsDebeziumsEnvelope(t *testing.T) {
	steps := []string{"INSERT INTO t (id, v, n) VALUES (2, 'é\"', 0.10)", "UPDATE t SET v = NULL WHERE id = 2", "UPDATE t SET id = 3 WHERE id = 2", "DELETE FROM t WHERE id = 3", "TRUNCATE t"}
	const create = "CREATE TABLE t (id bigint PRIMARY KEY, v text, n decimal(30,2)); INSERT INTO t VALUES (9007199254740993, 'a', 12345678901234567890.01)"
	read := func(f *fixture) map[string]any {
		f.using(with("TAILRACE_EXCLUDE_COLUMN=t.secret")).exec("ALTER TABLE t ADD secret int DEFAULT 7")
		f.capture("X=", "--once", "--topic-partitions", "1").exits(0)
		f.exec(steps...)
		f.capture("FAILPOINT=produced:3:kill", "--once").exits(-1, atFailpoint) // which leaves aborted records
		f.capture("X=", "--once").exits(0)
		lines, source := envelopes(f.t, f.kcat("t"))
		require.Equal(f.t, []string{
			`{"id":9007199254740993} r null {"id":9007199254740993,"v":"a","n":"12345678901234567890.01"}`,
			`{"id":2} c null {"id":2,"v":"é\"","n":"0.10"}`,
			`{"id":2} u {"id":2,"v":"é\"","n":"0.10"} {"id":2,"v":null,"n":"0.10"}`,
			`{"id":2} d {"id":2,"v":null,"n":"0.10"} null`, `{"id":2} tombstone`, `{"id":3} c null {"id":3,"v":null,"n":"0.10"}`,
			`{"id":3} d {"id":3,"v":null,"n":"0.10"} null`, `{"id":3} tombstone`, "null t null null",
		}, lines)
		require.Subset(f.t, source, map[string]any{"name": f.topics.prefix, "table": "t"})
		return source
	}
	t.Run("postgres", func(t *testing.T) {
		f := newPostgres(t).using(throughKafka)
		f.exec(create, "ALTER TABLE t REPLICA IDENTITY FULL")
		source := read(f)
		require.Subset(t, source, map[string]any{"connector": "postgresql", "db": "postgres", "schema": "public"})
		require.Positive(t, source["lsn"])
	})
	t.Run("mysql", func(t *testing.T) {
		forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
			f.using(throughKafka).exec(create)
			source := read(f.fixture)
			require.Subset(t, source, map[string]any{"connector": "mysql", "db": "shop"})
			require.Regexp(t, regexp.MustCompile(`\.\d+$`), source["file"])
			require.Positive(t, source["pos"])
		}, "mysql")
	})
}

func TestKafkaOverTLSAndSASL(t *testing.T) {
	f := newPostgres(t)
	f.exec(simpleTable)
	authority, certificate, key := writeCertificate(t)
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	require.NoError(t, err)
	clients := x509.NewCertPool()
	clients.AddCert(pair.Leaf)
	const secret = "s3 cret,=é"
	cluster, err := testlab.StartKafka(kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: clients, ClientAuth: tls.VerifyClientCertIfGiven}), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "app", secret), kfake.Superuser("SCRAM-SHA-256", "app", secret), kfake.Superuser("SCRAM-SHA-512", "app", secret))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	f.topics = &topics{brokers: cluster.Brokers, prefix: "secure"}
	f.using(with("TAILRACE_KAFKA_USER=app", "TAILRACE_KAFKA_PASSWORD="+secret))
	refused := f.onTopics("check", "--kafka-sasl", "plain").exits(1, "--kafka-ca")
	require.NotContains(t, refused.stderr.String(), secret)
	f.onTopics("check", "--kafka-sasl", "scram-sha-256", "--kafka-ca", authority, "--kafka-user", "other").exits(1, "--kafka-sasl")
	f.onTopics("check").exits(2, "--kafka-sasl")
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		f.using(with("TAILRACE_KAFKA_SASL="+mechanism, "TAILRACE_KAFKA_CA="+authority, "TAILRACE_KAFKA_CERT="+authority, "TAILRACE_KAFKA_KEY="+writeFile(t, key)))
		f.onTopics("check", "--source", f.url).exits(0, "1 of 1")
		f.exec("UPDATE t SET v = '" + mechanism + "'")
		f.once()
		f.equal("t")
	}
}

func TestKafkaSignsForMSKAsTheAWSSDKDoes(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	var sent atomic.Pointer[[]byte]
	cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return request.ResponseKind(), nil, request.(*kmsg.SASLHandshakeRequest).Mechanism == "AWS_MSK_IAM"
	})
	cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		sent.Store(&request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.SASLAuthBytes = []byte(`{"version":"2020_10_22","request-id":"1"}`)
		return response, nil, true
	})
	start(t, "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret", "AWS_SESSION_TOKEN=token", "AWS_REGION=eu-west-1",
		"check", "--kafka", cluster.ListenAddrs()[0], "--kafka-sasl", "aws-msk-iam", "--kafka-tls=false").exits(0)

	var fields map[string]string
	require.NoError(t, json.Unmarshal(*sent.Load(), &fields))
	at, err := time.Parse("20060102T150405Z", fields["x-amz-date"])
	require.NoError(t, err)
	request, err := http.NewRequest(http.MethodGet, "https://127.0.0.1/?Action=kafka-cluster:Connect&X-Amz-Expires="+fields["x-amz-expires"], nil)
	require.NoError(t, err)
	keys := aws.Credentials{AccessKeyID: "key", SecretAccessKey: "secret", SessionToken: "token"}
	signed, _, err := v4.NewSigner().PresignHTTP(t.Context(), keys, request, fmt.Sprintf("%x", sha256.Sum256(nil)), "kafka-cluster", "eu-west-1", at)
	require.NoError(t, err)
	require.Len(t, fields["x-amz-signature"], 64)
	require.Contains(t, signed, "X-Amz-Signature="+fields["x-amz-signature"])
}
