package engine

import (
	"context"
	"math"
	"net"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// relay stands between the engine and the provider, and returns the port that it serves.
// It strips the provider's errors of their details: given those, the engine stores a failure's
// text in the checkpoint, unencrypted, and Helm and the API server quote values in it.
// Fleet writes the failed release's entry itself.
func relay(providerPort string) (string, error) {
	provider, err := grpc.NewClient("passthrough:///127.0.0.1:"+providerPort, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return "", err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(math.MaxInt32), grpc.UnknownServiceHandler(func(_ any, call grpc.ServerStream) error {
		var request, response emptypb.Empty // a message keeps the fields that it doesn't know
		if err := call.RecvMsg(&request); err != nil {
			return err
		}
		method, _ := grpc.MethodFromServerStream(call)
		if err := provider.Invoke(call.Context(), method, &request, &response); err != nil {
			failure := status.Convert(err)
			return status.Error(failure.Code(), failure.Message())
		}
		return call.SendMsg(&response)
	}))
	go func() { _ = server.Serve(listener) }()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
}
