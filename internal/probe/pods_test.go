package probe

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAStoppedRunIsNoFailedProbe(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	assert.ErrorIs(t, Retry(ctx, untilDeadline, func(context.Context) error {
		time.AfterFunc(10*time.Millisecond, cancel)
		return errors.New("not ready yet")
	}), ErrUnchecked)
}

func TestWhatCountsAsACrashLoop(t *testing.T) {
	crashed := func(job string, restarts int32, ran time.Duration) error {
		start := time.Now()
		return podFailure(corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{batchv1.JobNameLabel: job}},
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
				RestartCount: restarts,
				State:        corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
					StartedAt: metav1.NewTime(start), FinishedAt: metav1.NewTime(start.Add(ran)),
				}},
			}}},
		})
	}
	assert.NoError(t, crashed("", 1, 0))
	assert.Error(t, crashed("", 2, time.Minute))
	assert.NoError(t, crashed("startupapicheck", 3, time.Minute))
	assert.Error(t, crashed("startupapicheck", 3, 0))
}

func TestWhatCountsAsAFailedPull(t *testing.T) {
	failed := func(reason string, age time.Duration) error {
		return podFailure(corev1.Pod{Status: corev1.PodStatus{
			StartTime:         new(metav1.NewTime(time.Now().Add(-age))),
			ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}},
		}})
	}
	assert.NoError(t, failed("ErrImagePull", 0))
	assert.NoError(t, failed("ImagePullBackOff", 25*time.Second))
	assert.Error(t, failed("ImagePullBackOff", 36*time.Second))
	assert.Error(t, failed("InvalidImageName", 0))
	assert.Error(t, failed("ErrImageNeverPull", 0))
}
