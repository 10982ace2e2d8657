package kube

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// alwaysCut counts its replies, none of which has a body that can be read.
type alwaysCut int

func (c *alwaysCut) RoundTrip(*http.Request) (*http.Response, error) {
	*c++
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}, nil
}

func TestRepliesThatAreAlwaysCutShortEndInAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var replies alwaysCut
		client, err := over(&rest.Config{Host: "https://cluster.invalid"}, &retrying{next: &replies})
		require.NoError(t, err)
		_, err = client.Typed().CoreV1().Secrets("n").Get(context.Background(), "s", metav1.GetOptions{})
		require.ErrorIs(t, err, errCutShort)
		assert.EqualValues(t, 8, replies)
	})
}
