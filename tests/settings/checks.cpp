// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// For small-adapter.bats. In the suites Small*, GUEST_DEVICE has that file's settings and
// FAR_DEVICE the defaults. The suite Feature makes its own links, on the interface "spare".
#include <support/fixture.h>

#include <support/xrc.h>

#include <array>
#include <set>

namespace sluice::test
{
namespace
{

constexpr uint32_t most_reads = 2, most_wrs = 512, most_cqes = 8192, most_sges = 3;
constexpr uint32_t most_inline = 4, longest = 70000;
constexpr Shape narrow{.sges = most_sges, .inline_bytes = 0};
constexpr Path short_path{
    .mtu = IBV_MTU_512, .rd_atomic = most_reads, .dest_rd_atomic = most_reads};
constexpr uint64_t atomic_write_flag = 1ULL << 40;
constexpr uint32_t paged_atomic_write_flag = 1 << 7;

int qp_refusal(const Node &node, ibv_qp_type type, ibv_qp_cap cap, uint64_t send_ops = 0)
{
    const Cq cq(node.context);
    ibv_qp_init_attr_ex init{.send_cq = cq.get(),
                             .recv_cq = cq.get(),
                             .cap = cap,
                             .qp_type = type,
                             .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                             .pd = node.pd,
                             .send_ops_flags = send_ops};

    return refusal(ibv_create_qp_ex(node.context, &init));
}

int post_atomic_write(const Qp &qp, Remote to, uint64_t value)
{
    ibv_qp_ex *builder = ibv_qp_to_qp_ex(qp.get());

    ibv_wr_start(builder);
    builder->wr_id = 1;
    builder->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_atomic_write(builder, to.rkey, to.addr, &value);
    return ibv_wr_complete(builder);
}

using Small = DeviceTest;

TEST_F(Small, ReportsItsLimits)
{
    const ibv_device_attr attr = limits().orig_attr;
    ibv_port_attr port_attr{};

    EXPECT_EQ(attr.max_qp_rd_atom, most_reads);
    EXPECT_EQ(attr.max_qp_init_rd_atom, most_reads);
    EXPECT_EQ(attr.max_res_rd_atom, most_reads * attr.max_qp);
    EXPECT_EQ(attr.max_qp_wr, most_wrs);
    EXPECT_EQ(attr.max_srq_wr, most_wrs);
    EXPECT_EQ(attr.max_cqe, most_cqes);
    EXPECT_EQ(attr.max_sge, most_sges);
    EXPECT_EQ(attr.max_sge_rd, most_sges);
    EXPECT_EQ(attr.max_srq_sge, most_sges);
    must(ibv_query_port(context, port, &port_attr));
    EXPECT_EQ(port_attr.max_msg_sz, longest);
    EXPECT_EQ(port_attr.max_mtu, IBV_MTU_512);
    EXPECT_EQ(port_attr.active_mtu, IBV_MTU_512);
    EXPECT_EQ(far.limits().orig_attr.max_qp_rd_atom, 128);
}

TEST_F(Small, GrantsAQpUpToEachLimit)
{
    constexpr ibv_qp_cap most{most_wrs, most_wrs, most_sges, most_sges, most_inline};
    const Qp qp(pd, {.depth = most_wrs, .sges = most_sges, .inline_bytes = most_inline});

    for (const auto field :
         {&ibv_qp_cap::max_send_wr, &ibv_qp_cap::max_recv_wr, &ibv_qp_cap::max_send_sge,
          &ibv_qp_cap::max_recv_sge, &ibv_qp_cap::max_inline_data}) {
        ibv_qp_cap cap = most;

        EXPECT_EQ(qp.granted.*field, most.*field);
        ++(cap.*field);
        EXPECT_EQ(qp_refusal(*this, IBV_QPT_RC, cap), EINVAL) << cap.*field;
    }
}

TEST_F(Small, GrantsSrqsAndCqsUpToEachLimit)
{
    const auto srq = create_srq(most_wrs, most_sges);
    ibv_srq_init_attr deep{.attr = {most_wrs + 1, 1}}, wide{.attr = {1, most_sges + 1}};

    EXPECT_EQ(refusal(ibv_create_srq(pd, &deep)), EINVAL);
    EXPECT_EQ(refusal(ibv_create_srq(pd, &wide)), EINVAL);
    EXPECT_EQ(ibv_modify_srq(srq.get(), &deep.attr, IBV_SRQ_MAX_WR), EINVAL);
    EXPECT_EQ(Cq(context, most_cqes).get()->cqe, most_cqes);
    EXPECT_EQ(refusal(ibv_create_cq(context, most_cqes + 1, nullptr, nullptr, 0)), EINVAL);
}

TEST_F(Small, ConnectsUpToItsMtuAndReadDepth)
{
    const Qp qp(pd, narrow);
    Path wide = short_path, deep = short_path;

    wide.mtu = IBV_MTU_1024;
    deep.rd_atomic = deep.dest_rd_atomic = most_reads + 1;
    must(qp.try_step(IBV_QPS_INIT, qp.number(), short_path));
    EXPECT_EQ(qp.try_step(IBV_QPS_RTR, qp.number(), wide), EINVAL);
    for (const ibv_qp_state state : {IBV_QPS_RTR, IBV_QPS_RTS}) {
        EXPECT_EQ(qp.try_step(state, qp.number(), deep), EINVAL);
        ASSERT_EQ(qp.try_step(state, qp.number(), short_path), 0);
    }
    EXPECT_EQ(qp.query().max_dest_rd_atomic, most_reads);
}

using SmallTraffic = LinkTest;
ON_BOTH_LINKS(SmallTraffic);

TEST_P(SmallTraffic, InlineDataEndsAtTheLimit)
{
    const Pair pair(ends, narrow, short_path);
    const Buffer from = filled(), to = far.blank();
    const auto write = [&](size_t length) {
        return Send::write(1, {from.sge(0, length)}, to.remote()).with_flags(IBV_SEND_INLINE);
    };

    pair.a.run(write(most_inline));
    EXPECT_TRUE(same(to.bytes(0, most_inline), from.bytes(0, most_inline)));
    EXPECT_EQ(try_send(pair.a.get(), {write(most_inline + 1)}).error, EINVAL);
}

TEST_P(SmallTraffic, ADatagramEndsAtTheMtu)
{
    const Pair pair(ends, {.type = IBV_QPT_UD, .sges = 1, .inline_bytes = 0});
    const Buffer from = filled(), to = far.blank();
    const auto ah = create_ah(far);

    pair.b.receive(1, {to.sge()});
    pair.a.run(Send::message(2, {from.sge(0, 512)}).to(ah.get(), pair.b.number()));
    EXPECT_EQ(pair.b.received.expect(1).byte_len, sizeof(ibv_grh) + 512);
    pair.a.run(Send::message(3, {from.sge(0, 513)}).to(ah.get(), pair.b.number()),
               IBV_WC_LOC_LEN_ERR);
}

TEST_P(SmallTraffic, TheRequesterEndsAtTheLongestMessage)
{
    const Pair pair(ends, narrow, short_path);
    const Buffer from = filled(longest + 1), to = far.blank(longest + 1), back = blank(longest);

    pair.a.run(Send::write(1, {from.sge(0, longest)}, to.remote()));
    pair.a.run(Send::read(2, {back.sge()}, to.remote()));
    EXPECT_TRUE(same(back.bytes(), from.bytes(0, longest)));
    pair.a.run(Send::write(3, {from.sge()}, to.remote()), IBV_WC_LOC_LEN_ERR);
    pair.reconnect(short_path);
    pair.a.run(Send::read(4, {from.sge()}, to.remote()), IBV_WC_LOC_LEN_ERR);
}

TEST_P(SmallTraffic, TheResponderEndsAtTheLongestMessage)
{
    const Pair pair({far.pd, pd}, narrow, short_path);
    const Buffer from = far.filled(longest + 1), to = blank(longest + 1);

    pair.b.receive_all(receives(1, 2, {to.sge()}));
    pair.a.run(Send::write(3, {from.sge(0, longest)}, to.remote()));
    pair.a.run(Send::message(4, {from.sge(0, longest)}));
    EXPECT_EQ(pair.b.received.expect(1).byte_len, longest);
    pair.a.run(Send::message(5, {from.sge()}), IBV_WC_REM_INV_REQ_ERR);
    pair.b.received.expect(2, IBV_WC_LOC_LEN_ERR);
    pair.reconnect(short_path);
    pair.a.run(Send::write(6, {from.sge()}, to.remote()), IBV_WC_REM_INV_REQ_ERR);
    EXPECT_TRUE(untouched(to.bytes(longest)));
}

TEST_P(SmallTraffic, AtomicsAreNeitherPostedNorServed)
{
    const Pair pair({far.pd, pd}, {.send_ops = IBV_QP_EX_WITH_ATOMIC_WRITE}, narrow, short_path);
    const Buffer own = blank(), theirs = far.blank();
    const auto atomics = [](const Buffer &result, const Buffer &word) {
        return std::array{Send::fetch_add(1, result.sge(0, 8), word.remote(), 1),
                          Send::compare_swap(1, result.sge(0, 8), word.remote(), 0, 1)};
    };

    for (const Send &send : atomics(own, theirs))
        EXPECT_EQ(try_send(pair.b.get(), {send}).error, EINVAL);
    for (const Send &send : atomics(theirs, own)) {
        pair.a.run(send, IBV_WC_REM_INV_REQ_ERR);
        expect_events({{IBV_EVENT_QP_REQ_ERR, pair.b.get()}});
        pair.reconnect(short_path);
    }
    must(post_atomic_write(pair.a, own.remote(), 1));
    pair.a.sent.expect(1, IBV_WC_REM_INV_REQ_ERR);
    EXPECT_TRUE(untouched(own.bytes()) && untouched(theirs.bytes()));
}

// A link that is made with one parameter at 0, which is put back at once.
class Spare
{
public:
    explicit Spare(const std::string &parameter)
    {
        const std::string file = "/sys/module/sluice/parameters/" + parameter;
        const Finally restore([&file, value = read_file(file)] { write_file(file, value); });

        write_file(file, "0");
        run_command({"rdma", "link", "add", name, "type", "sluice", "netdev", "spare"});
    }
    Spare(const Spare &) = delete;
    Spare &operator=(const Spare &) = delete;
    ~Spare() { run_command({"rdma", "link", "delete", name}); }

    const char *const name = "spare0";
};

using Names = std::set<std::string>;

// Each sign of a feature, and each way to use it, must agree with whether it is to be there.
void expect_features(const Node &node, const Names &missing)
{
    const ibv_device_attr_ex attr = node.limits();
    const uint32_t paged_rc = attr.odp_caps.per_transport_caps.rc_odp_caps;
    const auto has = [&](const char *feature) { return !missing.contains(feature); };
    const auto error = [&](const char *feature) { return has(feature) ? 0 : EOPNOTSUPP; };
    const auto flag = [&](uint64_t bit) { return (attr.device_cap_flags_ex & bit) != 0; };
    const auto qp = [&](ibv_qp_type type, uint64_t send_ops = 0) {
        return qp_refusal(node, type, {1, 1, 1, 1}, send_ops);
    };
    const Buffer buffer = node.blank();
    const Cq cq(node.context);
    ibv_alloc_dm_attr memory{.length = 8};
    ibv_sge nothing{};

    EXPECT_EQ(attr.orig_attr.atomic_cap != IBV_ATOMIC_NONE, has("atomics"));
    EXPECT_EQ(flag(atomic_write_flag), has("atomics"));
    for (const uint32_t bit : {uint32_t{IBV_ODP_SUPPORT_ATOMIC}, paged_atomic_write_flag}) {
        EXPECT_EQ((paged_rc & bit) != 0, has("atomics") && has("paging"));
        EXPECT_EQ((attr.xrc_odp_caps & bit) != 0, has("atomics") && has("paging") && has("xrc"));
    }
    for (const uint64_t op : {IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP,
                              IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD, IBV_QP_EX_WITH_ATOMIC_WRITE})
        EXPECT_EQ(qp(IBV_QPT_RC, op), error("atomics"));

    EXPECT_EQ(attr.orig_attr.max_mw != 0, has("windows"));
    EXPECT_EQ(flag(IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B), has("windows"));
    EXPECT_EQ(refusal(ibv_alloc_mw(node.pd, IBV_MW_TYPE_1)), error("windows"));
    EXPECT_EQ(refusal(ibv_alloc_mw(node.pd, IBV_MW_TYPE_2)), error("windows"));
    EXPECT_EQ(qp(IBV_QPT_RC, IBV_QP_EX_WITH_BIND_MW), error("windows"));

    EXPECT_EQ(attr.odp_caps.general_caps != 0, has("paging"));
    EXPECT_EQ((paged_rc | attr.odp_caps.per_transport_caps.ud_odp_caps) != 0, has("paging"));
    EXPECT_EQ(refusal(ibv_reg_mr(node.pd, buffer.bytes().data(), page, on_demand)),
              error("paging"));
    EXPECT_EQ(ibv_advise_mr(node.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &nothing, 1),
              error("paging"));

    EXPECT_EQ(flag(IBV_DEVICE_XRC), has("xrc"));
    EXPECT_EQ(attr.xrc_odp_caps != 0, has("xrc") && has("paging"));
    EXPECT_EQ(refusal(try_open_domain(node.context)), error("xrc"));
    EXPECT_EQ(qp(IBV_QPT_XRC_SEND), error("xrc"));

    EXPECT_EQ(attr.max_dm_size != 0, has("dm_size"));
    EXPECT_EQ(refusal(ibv_alloc_dm(node.context, &memory)), error("dm_size"));
    EXPECT_EQ(qp(IBV_QPT_UC), error("uc"));
    EXPECT_EQ(ibv_resize_cq(cq.get(), 1024), error("cq_resize"));
}

const Names features{"atomics", "windows", "paging", "xrc", "dm_size", "uc", "cq_resize"};

TEST_F(Small, HasNoOptionalFeature)
{
    expect_features(*this, features);
    expect_features(far, {});
}

TEST(Feature, EachGoesAlone)
{
    for (const std::string &feature : features) {
        SCOPED_TRACE(feature);
        expect_features(Node(Spare(feature).name), {feature});
    }
}

TEST(Feature, XrcGoesWithTheSrqs)
{
    expect_features(Node(Spare("max_srq").name), {"xrc"});
}

TEST(Feature, AnAtomicWriteNeedsNoInlineData)
{
    const Spare spare("max_inline");
    const Node node(spare.name);
    const Pair pair(node.pd, {.inline_bytes = 0, .send_ops = IBV_QP_EX_WITH_ATOMIC_WRITE});
    const Buffer to = node.blank();
    ibv_qp_ex *builder = ibv_qp_to_qp_ex(pair.a.get());
    uint64_t value = 7;

    EXPECT_EQ(pair.a.granted.max_inline_data, 0);
    must(post_atomic_write(pair.a, to.remote(), value));
    pair.a.sent.expect(1);
    EXPECT_EQ(to.word(), value);

    ibv_wr_start(builder);
    ibv_wr_atomic_write(builder, to.remote().rkey, to.addr(), &value);
    ibv_wr_set_inline_data(builder, &value, 1);
    EXPECT_EQ(ibv_wr_complete(builder), EINVAL);
}

} // namespace
} // namespace sluice::test
