#include <set>
#include <thread>

#include <gmock/gmock.h>

#include <backcheck/bench/bench.hpp>
#include <backcheck/core/error.hpp>
#include <backcheck/properties/builtin.hpp>

namespace backcheck::bench {
namespace {

using namespace harness;
using reports::Verdict;

class Bench : public testing::Test {
 protected:
  const Implementation& cpu(std::string_view op) const {
    return registry_.find_implementation(registry_.find_operator(op), "cpu");
  }

  std::vector<reports::Measurement> measure(std::vector<const Implementation*> implementations,
                                            const std::string& filter,
                                            const std::string& python = "", int repeats = 3) {
    reports::Record record;
    run(registry_,
        {.implementations = std::move(implementations),
         .dtypes = {DType::float32},
         .repeats = repeats,
         .python = python,
         .benchmark_flags = {"--benchmark_filter=" + filter}},
        record);
    return record.measurements;
  }

  /// Right for its first `good_calls`, and then wrong in the last element of x_grad.
  Implementation going_wrong_after(int good_calls) const {
    Implementation faulty = cpu("send_ue_recv_grad");
    faulty.prepare = [good_calls, correct = faulty.prepare](const Call& call) {
      return [calls_left = good_calls, launch = correct(call),
              x_grad = call.outputs.at("x_grad")]() mutable {
        launch();
        if (calls_left-- > 0) return;
        static_cast<float*>(x_grad.data)[x_grad.shape.elements() - 1] += 1;
      };
    };
    return faulty;
  }

  Registry registry_ = properties::builtin_registry();
};

TEST_F(Bench, EveryWorkloadIsVerifiedAndTimed) {
  std::vector<const Implementation*> all;
  std::set<std::string> unmeasured;
  for (const Operator* op : registry_.operators()) {
    all.push_back(&cpu(op->name));
    unmeasured.insert(op->name);
  }
  const auto measurements = measure(all, ".");
  for (const reports::Measurement& m : measurements) {
    EXPECT_EQ(m.timings.at(0).verdict, Verdict::passed) << m.workload << ": " << m.timings[0].note;
    EXPECT_THAT(m.timings[0].samples_us,
                testing::AllOf(testing::SizeIs(3), testing::Each(testing::Gt(0))));
    EXPECT_GT(m.floor_us, 0);
    unmeasured.erase(m.op);
  }
  EXPECT_THAT(unmeasured, testing::IsEmpty());
}

TEST_F(Bench, AResultThatIsWrongBeforeOrAfterTimingHasNoTime) {
  const Implementation at_once = going_wrong_after(0);
  const Implementation later = going_wrong_after(2);
  const auto measurements = measure({&at_once, &later}, "gine");
  ASSERT_EQ(measurements.at(0).timings.size(), 2);
  for (const reports::Timing& timing : measurements[0].timings) {
    EXPECT_EQ(timing.verdict, Verdict::failed);
    EXPECT_THAT(timing.samples_us, testing::IsEmpty());
    EXPECT_THAT(timing.note, testing::StartsWith("x_grad[1023, 63]: got "));
  }
}

TEST_F(Bench, ALaunchThatDeclinesOrThrowsCostsTheOthersNothing) {
  Implementation declining = cpu("send_ue_recv_grad");
  declining.prepare = [](const Call&) { return [] { throw Unsupported("not this"); }; };
  Implementation throwing = declining;
  throwing.prepare = [](const Call&) { return [] { throw std::runtime_error("broken"); }; };
  const auto timings =
      measure({&declining, &throwing, &cpu("send_ue_recv_grad")}, "gine").at(0).timings;
  EXPECT_EQ(timings.at(0).verdict, Verdict::unsupported);
  EXPECT_EQ(timings.at(1).verdict, Verdict::failed);
  EXPECT_EQ(timings.at(1).note, "broken");
  EXPECT_EQ(timings.at(2).verdict, Verdict::passed);
}

TEST_F(Bench, OnlyASlowPeerGetsFewerSamples) {
  Implementation slow = cpu("cvm");
  slow.prepare = [quick = slow.prepare](const Call& call) {
    return [launch = quick(call)] {
      launch();
      std::this_thread::sleep_for(std::chrono::milliseconds(101));
    };
  };
  Implementation slow_peer = slow;
  slow_peer.role = Role::library;
  const auto timings = measure({&slow, &slow_peer}, "w11-cvm/", "", 7).at(0).timings;
  EXPECT_THAT(timings.at(0).samples_us, testing::SizeIs(7));
  EXPECT_THAT(timings.at(1).samples_us, testing::SizeIs(5));
}

TEST_F(Bench, APeerThatDoesNotFitBesideAnotherIsTimedAlone) {
  Implementation first = cpu("cvm");
  first.role = Role::library;
  std::weak_ptr<int> all_memory;
  first.prepare = [&all_memory, correct = first.prepare](const Call& call) -> Launch {
    if (!all_memory.expired()) throw Unsupported("out of memory");
    const auto held = std::make_shared<int>();
    all_memory = held;
    return [held, launch = correct(call)] { launch(); };
  };
  Implementation second = first;
  second.name = "second";
  const auto timings = measure({&first, &second}, "w11-cvm/").at(0).timings;
  EXPECT_THAT(timings.at(0).samples_us, testing::SizeIs(3));
  EXPECT_THAT(timings.at(1).samples_us, testing::SizeIs(3));
  EXPECT_THAT(timings.at(1).note, testing::EndsWith("(timed alone)"));
}

TEST_F(Bench, AGradientWithNoForwardIsTimedExceptInATrainingStep) {
  Implementation alone = cpu("send_ue_recv_grad");
  alone.name = "alone";
  std::set<Verdict> verdicts;
  for (const reports::Measurement& m : measure({&alone}, "rmat/pna|minibatch")) {
    verdicts.insert(m.timings.at(0).verdict);
  }
  EXPECT_THAT(verdicts, testing::ElementsAre(Verdict::passed, Verdict::unsupported));
}

TEST_F(Bench, PeersThatCannotStartAreSkippedWithTheReason) {
  const auto peers = measure({&cpu("send_ue_recv")}, "gine", "no-such-python").at(0).timings.back();
  EXPECT_EQ(peers.verdict, Verdict::skipped);
  EXPECT_THAT(peers.note, testing::HasSubstr("cannot start no-such-python"));
}

TEST_F(Bench, AFilterThatMatchesNothingIsAnError) {
  EXPECT_THROW(measure({&cpu("send_ue_recv")}, "nothing"), InvalidArgument);
}

}  // namespace
}  // namespace backcheck::bench
