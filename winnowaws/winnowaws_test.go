package winnowaws

import (
	"testing"

	"github.com/aws/smithy-go/middleware"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow/winnowhttp"
)

// The real client runs in bench/sdk. Its older versions retry after hashing.
func TestRetriesComeBeforeTheFitter(t *testing.T) {
	for _, order := range [][]string{{"Retry", "ComputePayloadHash"}, {"ComputePayloadHash", "Retry"}} {
		stack := middleware.NewStack("Converse", nil)
		require.NoError(t, stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("OperationDeserializer", nil), middleware.After))
		for _, id := range order {
			require.NoError(t, stack.Finalize.Add(middleware.FinalizeMiddlewareFunc(id, nil), middleware.After))
		}
		require.NoError(t, APIOption(&winnowhttp.Transport{})(stack))
		require.Equal(t, []string{"Retry", "winnow.Fit", "ComputePayloadHash"}, stack.Finalize.List())
	}
}
